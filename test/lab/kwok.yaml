# How kwok plays the kubelets. Any Stage here switches off all of kwok's own.
# Pods take 3 s to turn Ready and 1 s to stop, unless lab/startup or lab/shutdown says otherwise.
# As a kubelet does, it makes a withdrawn pod Ready again, unless admission control refuses.
# Nothing happens to a node or pod that is annotated lab/dead.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-registers}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
      - {key: '.metadata.annotations["lab/dead"]', operator: DoesNotExist}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "True", reason: KubeletReady, lastHeartbeatTime: {{ Now | Quote }}, lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-starts}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Pending]}
  delay:
    durationMilliseconds: 3000
    durationFrom: {expressionFrom: '.metadata.annotations["lab/startup"]'}
  next:
    statusTemplate: |
      phase: Running
      hostIP: 127.0.0.1
      podIP: {{ PodIP | Quote }}
      startTime: {{ Now | Quote }}
      containerStatuses:
      - {name: {{ (index .spec.containers 0).name }}, ready: true, state: {running: {startedAt: {{ Now | Quote }} }} }
      conditions:
      - {type: Ready, status: {{ if .spec.readinessGates }}"False"{{ else }}"True"{{ end }}, lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-passes-its-gate}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.status.conditions.[] | select(.type == "lab/gate") | .status', operator: In, values: ["True"]}
      - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: In, values: ["False"]}
  next:
    statusTemplate: |
      conditions:
      - {type: lab/gate, status: "True"}
      - {type: Ready, status: "True", lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-is-ready-again}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.metadata.annotations["lab/dead"]', operator: DoesNotExist}
      - {key: '.status.conditions.[] | select(.type == "Ready") | .reason', operator: In, values: [Withdrawn]}
  delay:
    durationMilliseconds: 5000
  next:
    statusTemplate: |
      conditions:
      - {type: ContainersReady, status: "True", reason: "", message: "", lastTransitionTime: {{ Now | Quote }} }
      - {type: Ready, status: "True", reason: "", message: "", lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-stops}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: '.metadata.annotations["lab/dead"]', operator: DoesNotExist}
      - {key: '.metadata.labels["batch.kubernetes.io/job-name"]', operator: DoesNotExist}
  delay:
    durationMilliseconds: 1000
    durationFrom: {expressionFrom: '.metadata.annotations["lab/shutdown"]'}
  next:
    delete: true
---
# A Job keeps its finalizer on a pod, and starts no other, until the kubelet reports that the pod has ended.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: job-pod-stops}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: '.metadata.annotations["lab/dead"]', operator: DoesNotExist}
      - {key: '.metadata.labels["batch.kubernetes.io/job-name"]', operator: Exists}
      - {key: .status.phase, operator: In, values: [Pending, Running]}
  delay:
    durationMilliseconds: 1000
    durationFrom: {expressionFrom: '.metadata.annotations["lab/shutdown"]'}
  next:
    statusTemplate: |
      phase: Failed
      conditions:
      - {type: Ready, status: "False", lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: job-pod-goes}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: '.metadata.labels["batch.kubernetes.io/job-name"]', operator: Exists}
      - {key: .status.phase, operator: In, values: [Succeeded, Failed]}
  next:
    delete: true
