apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamproc-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: streamproc-worker }
  template:
    metadata:
      labels: { app: streamproc-worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with STREAMPROC_, as settings do
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      # numba uses a cache only where it can write, so the image's compiled code is copied to a volume.
      initContainers:
        - name: compiled-code
          image: streamproc
          command: [cp, -R, /var/cache/streamproc/., /cache]
          volumeMounts: [{ name: cache, mountPath: /cache }]
          resources:
            limits: { cpu: 500m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: worker
          image: streamproc
          args: [run, --host, 0.0.0.0, --port, "9100"]
          envFrom:
            - configMapRef: { name: streamproc-settings }
            - secretRef: { name: streamproc }
          ports: [{ name: metrics, containerPort: 9100 }]
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 12
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { cpu: "2", memory: 2Gi }
          volumeMounts:
            - { name: cache, mountPath: /var/cache/streamproc }
            - { name: temporary, mountPath: /tmp }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - { name: cache, emptyDir: { sizeLimit: 512Mi } }
        - { name: temporary, emptyDir: { sizeLimit: 512Mi } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamproc-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: streamproc-worker }
