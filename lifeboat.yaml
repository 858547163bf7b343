# One file per AWS account and region. See docs/configuration.md.
version: 1

drainTimeout: 30m         # the longest that a terminating instance is held back
surgeTimeout: 10m         # how long a pod waits for its replacement before it is evicted
heartbeatTimeout: 5m      # how long Auto Scaling waits for lifeboat if it falls silent
deregistrationDelay: 15s  # how long load balancers get to let go of a node
volumeDetachTimeout: 1m   # the longest that an empty node waits for its volumes to detach

clusters:
  - name: production  # the EKS cluster
    groups:           # its self-managed Auto Scaling groups
      - name: production-workers
      - name: production-spot
