version: 1
mode: observe
clusters:
  - name: production
    groups:
      - name: production-workers
  - name: staging.example.com
    kubeconfigSecret: lifeboat/staging.example.com
    groups:
      - name: nodes.staging.example.com
