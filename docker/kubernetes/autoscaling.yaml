# Scales the workers on the depth of the queue, with KEDA. The larger of the two triggers counts:
# a worker for every four queued jobs, and never fewer than there are running jobs.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
  namespace: teleflop
spec:
  scaleTargetRef:
    name: worker
  minReplicaCount: 1 # 0 works too. The first job then waits for a pod to start.
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600 # A worker that goes takes its resident arrays with it.
  triggers:
    - type: metrics-api
      name: queued
      metadata:
        url: http://gateway.teleflop.svc:8000/v1/queue
        valueLocation: queued
        targetValue: "4"
        authMode: bearer
      authenticationRef:
        name: autoscaler
    - type: metrics-api
      name: running
      metadata:
        url: http://gateway.teleflop.svc:8000/v1/queue
        valueLocation: running
        targetValue: "1"
        authMode: bearer
      authenticationRef:
        name: autoscaler
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: autoscaler
  namespace: teleflop
spec:
  secretTargetRef:
    - {parameter: token, name: autoscaler, key: key}
