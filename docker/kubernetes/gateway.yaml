apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: teleflop
spec:
  replicas: 2
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: gateway}
      initContainers:
        # A gateway listens beyond loopback only once a key exists. This one is thrown away, to keep
        # it out of the cluster's logs. `teleflop keys rotate first` gives one in its place.
        - name: first-key
          image: registry.example/teleflop:cpu
          command: [sh, -c, teleflop keys create first --if-first > /dev/null]
          env: &env
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: teleflop, key: REDIS_PASSWORD}
            - {name: TELEFLOP_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
            - {name: TELEFLOP_LOG_FORMAT, value: json}
            - name: TELEFLOP_BUCKET # Named, so that no pod starts without one.
              valueFrom:
                secretKeyRef: {name: teleflop, key: TELEFLOP_BUCKET}
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts: &mounts
            - {name: scratch, mountPath: /data}
            - {name: home, mountPath: /home/teleflop}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: gateway
          image: registry.example/teleflop:cpu
          args: [gateway, --host, 0.0.0.0, --port, "8000"]
          env: *env
          envFrom:
            - secretRef: {name: teleflop}
          ports:
            - {name: http, containerPort: 8000}
          # Not /readyz, which fails while no worker is up: jobs must still be accepted then, or
          # the queue could not grow and no worker would be added.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop: # Requests still come until the Service has dropped this pod.
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: teleflop
spec:
  selector: {app: gateway}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
  namespace: teleflop
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: gateway}
