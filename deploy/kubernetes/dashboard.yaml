apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamproc-dashboard
spec:
  replicas: 2
  selector:
    matchLabels: { app: streamproc-dashboard }
  template:
    metadata:
      labels: { app: streamproc-dashboard }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with STREAMPROC_, as settings do
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: dashboard
          image: streamproc
          args: [serve, --host, 0.0.0.0, --port, "8080"]
          envFrom:
            - configMapRef: { name: streamproc-settings }
            - secretRef: { name: streamproc }
          ports: [{ name: http, containerPort: 8080 }]
          lifecycle:
            # Time for the Service to stop sending requests here.
            preStop: { exec: { command: [sleep, "5"] } }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { cpu: "1", memory: 2Gi } # enough for a million open items
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: streamproc-dashboard
spec:
  selector: { app: streamproc-dashboard }
  ports: [{ name: http, port: 8080, targetPort: http }]
