---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: lifeboat
spec:
  limited:
    lendablePercent: 50
    limitResponse:
      queuing:
        handSize: 6
        queueLengthLimit: 200
        queues: 64
      type: Queue
    nominalConcurrencyShares: 40
  type: Limited
status: {}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: lifeboat
spec:
  distinguisherMethod:
    type: ByUser
  matchingPrecedence: 850
  priorityLevelConfiguration:
    name: lifeboat
  rules:
  - resourceRules:
    - apiGroups:
      - '*'
      clusterScope: true
      namespaces:
      - '*'
      resources:
      - '*'
      verbs:
      - '*'
    subjects:
    - group:
        name: lifeboat
      kind: Group
    - kind: ServiceAccount
      serviceAccount:
        name: lifeboat
        namespace: kube-system
    - kind: ServiceAccount
      serviceAccount:
        name: lifeboat-serve
        namespace: kube-system
status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: lifeboat-serve
  name: lifeboat-serve
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lifeboat-serve
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  - services
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - namespaces
  - persistentvolumes
  verbs:
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - csinodes
  - storageclasses
  - volumeattachments
  verbs:
  - list
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaims
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  - persistentvolumeclaims
  verbs:
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - watch
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - list
- apiGroups:
  - elbv2.k8s.aws
  resources:
  - targetgroupbindings
  verbs:
  - list
- apiGroups:
  - eks.amazonaws.com
  resources:
  - targetgroupbindings
  verbs:
  - list
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - lifeboat-serve
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lifeboat-serve
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lifeboat-serve
subjects:
- kind: ServiceAccount
  name: lifeboat-serve
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: lifeboat-serve
  name: lifeboat-serve
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - lifeboat-serve
  resources:
  - secrets
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resourceNames:
  - lifeboat-serve
  resources:
  - configmaps
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resourceNames:
  - lifeboat-receivers
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: lifeboat-serve
  name: lifeboat-serve
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lifeboat-serve
subjects:
- kind: ServiceAccount
  name: lifeboat-serve
  namespace: kube-system
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/name: lifeboat-serve
  name: lifeboat-serve
  namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: lifeboat-serve
  name: lifeboat-serve
  namespace: kube-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: lifeboat-serve
  name: lifeboat-serve
  namespace: kube-system
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/name: lifeboat-serve
status:
  loadBalancer: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: lifeboat-serve
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: lifeboat-serve
      namespace: kube-system
  failurePolicy: Ignore
  matchConditions:
  - expression: request.?dryRun.orValue(false) || !('lifeboat' in request.userInfo.groups
      || request.userInfo.username in ['system:serviceaccount:kube-system:lifeboat',
      'system:serviceaccount:kube-system:lifeboat-serve'])
    name: is-another-drainer
  name: evictions.lifeboat-k8s.github.io
  namespaceSelector:
    matchExpressions:
    - key: lifeboat/webhook
      operator: NotIn
      values:
      - "false"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods/eviction
  sideEffects: NoneOnDryRun
  timeoutSeconds: 8
