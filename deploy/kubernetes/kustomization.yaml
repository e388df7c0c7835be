# Workers and the dashboard, for a Kafka and a Redis that you already run. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, dashboard.yaml] # add sink.yaml to keep the scores in your own database
images:
  - { name: streamproc, newName: registry.example.com/streamproc, newTag: 0.1.0 }
configMapGenerator:
  - name: streamproc-settings
    literals:
      - STREAMPROC_KAFKA=kafka:9092
      - STREAMPROC_HORIZON=7d
