---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lifeboat
  namespace: kube-system
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    kubernetes.io/service-account.name: lifeboat
  name: lifeboat
  namespace: kube-system
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lifeboat-service-account
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lifeboat
subjects:
- kind: ServiceAccount
  name: lifeboat
  namespace: kube-system
