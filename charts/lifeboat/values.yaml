# All objects go into kube-system, whatever the release's namespace.

serve:
  # Runs the eviction webhook in the cluster.
  enabled: true

functions:
  # Gives the Lambda functions their rights, as `lifeboat rbac` does.
  enabled: false
  # Adds their account and its token, for a cluster that is not EKS.
  serviceAccount: false

# Confines lifeboat's patches of pods, and keeps a withdrawn pod out of its Services.
admissionPolicy: true

# The rest is for serve.
image:
  # Required. `make image IMAGE=NAME` builds and pushes one.
  repository: ""
  # Defaults to the chart's appVersion. A digest takes its place.
  tag: ""
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# As the flags of `lifeboat serve`.
surgeTimeout: 10m0s
withdrawDelay: ""
observe: false

replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 128Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podAnnotations: {}
# Karpenter evicts critical pods last, so these are there to answer for the others.
priorityClassName: system-cluster-critical

# For a control plane that cannot reach pods' addresses, as with an overlay network on EKS.
hostNetwork: false
# They default to 10250 and 8080. On the host's network, where the kubelet has 10250, they default to 10270 and 10271.
port: null
metricsPort: null

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
