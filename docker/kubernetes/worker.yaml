# One pod for each GPU. It names no number of replicas, so applying it again does not undo scaling.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: teleflop
spec:
  selector:
    matchLabels: {app: worker}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # There may be no GPU to spare.
  template:
    metadata:
      labels: {app: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 3660 # A job's default timeout, and a minute.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          image: registry.example/teleflop:cuda13
          args: [worker, --device, cuda]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: teleflop, key: REDIS_PASSWORD}
            - {name: TELEFLOP_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: TELEFLOP_LOG_FORMAT, value: json}
            - name: TELEFLOP_BUCKET # Named, so that no pod starts without one.
              valueFrom:
                secretKeyRef: {name: teleflop, key: TELEFLOP_BUCKET}
          envFrom:
            - secretRef: {name: teleflop}
          # Ready once it has its GPU and sees the gateways' store, so a bad rollout stops at one
          # pod. It has no liveness probe: its supervisor replaces a worker, and waits for Redis.
          readinessProbe:
            exec:
              command: [sh, -c, 'teleflop workers list | grep -F " `uname -n` " | grep -qwE "idle|busy"']
            initialDelaySeconds: 5
            periodSeconds: 30
            timeoutSeconds: 20
          lifecycle:
            preStop: # It finishes its job, and takes no other.
              exec:
                command: [sh, -c, 'teleflop workers drain "`uname -n`"']
          resources:
            requests: {cpu: "4", memory: 8Gi, nvidia.com/gpu: 1}
            limits: {nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: scratch, mountPath: /data}
            - {name: home, mountPath: /home/teleflop}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
