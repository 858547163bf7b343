# One file per AWS account and region. See docs/configuration.md.
version: 1

drainTimeout: 30m     # the longest that a terminating instance is held back
surgeTimeout: 10m     # how long a pod waits for its replacement before it is evicted
heartbeatTimeout: 5m  # how long Auto Scaling waits for lifeboat if it falls silent

clusters:
  - name: production  # the EKS cluster
    groups:           # its self-managed Auto Scaling groups
      - name: production-workers
      - name: production-spot
