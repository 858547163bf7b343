# One file per AWS account and region. See docs/configuration.md.
version: 1

drainTimeout: 30m         # the longest that a terminating instance is held back
surgeTimeout: 10m         # how long a pod waits for its replacement before it is evicted
heartbeatTimeout: 5m      # how long Auto Scaling waits for lifeboat if it falls silent
deregistrationDelay: 15s  # how long load balancers get to let go of a node
volumeDetachTimeout: 1m   # the longest that an empty node waits for its volumes to detach
readyTimeout: 10m         # the longest that waitForReady holds a launch

clusters:
  - name: production               # the EKS cluster
    autoSystemReserved: true       # fit reservations to each node's size; false gives the static ones
    reservationProfile: openshift  # or gke, eks, aks, or your own: see docs/reservations.md
    launchHook: false              # tag instances as they launch, and reopen those from a warm pool
    waitForReady: false            # hold that hook until the node is Ready
    groups:                        # its self-managed Auto Scaling groups
      - name: production-workers
      - name: production-spot
