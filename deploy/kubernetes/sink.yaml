apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamproc-sink
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: streamproc-sink }
  template:
    metadata:
      labels: { app: streamproc-sink }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9101" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with STREAMPROC_, as settings do
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: sink
          image: streamproc
          args: [sink, --host, 0.0.0.0, --port, "9101"]
          envFrom:
            - configMapRef: { name: streamproc-settings }
            - secretRef: { name: streamproc }
            - secretRef: { name: streamproc-database } # apart, so that no other pod holds the database's password
          ports: [{ name: metrics, containerPort: 9101 }]
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { cpu: "1", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
