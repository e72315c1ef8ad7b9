# The records and the queues. Only the gateways and the workers can reach it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  namespace: teleflop
spec:
  serviceName: redis
  replicas: 1
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: valkey/valkey:9-alpine
          command: [valkey-server]
          # See docs/architecture.md for why not `everysec`.
          args:
            [--dir, /data, --save, "", --appendonly, "yes", --appendfsync, "no",
             --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: teleflop, key: REDIS_PASSWORD}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [valkey-cli, -e, ping]
            periodSeconds: 2
          livenessProbe: # It listens while it loads its records, however long that takes.
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: records, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: records
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
  namespace: teleflop
spec:
  selector: {app: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
  namespace: teleflop
spec:
  podSelector:
    matchLabels: {app: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [gateway, worker]}
      ports:
        - port: 6379
