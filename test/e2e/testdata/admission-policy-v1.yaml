# What `lifeboat rbac` printed as its admission policy in the first release.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lifeboat
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: '''lifeboat'' in request.userInfo.groups || request.userInfo.username
      == ''system:serviceaccount:kube-system:lifeboat'''
    name: is-lifeboat
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
  validations:
  - expression: object.spec == oldObject.spec
    message: of a pod, lifeboat may not change its spec
    reason: Forbidden
  - expression: variables.new_finalizers == variables.old_finalizers
    message: of a pod, lifeboat may not change its finalizers
    reason: Forbidden
  - expression: variables.old_labels.all(k, k in ['pod-template-hash'] || k in variables.new_labels
      && variables.new_labels[k] == variables.old_labels[k]) && variables.new_labels.all(k,
      k in ['pod-template-hash'] || k in variables.old_labels && variables.old_labels[k]
      == variables.new_labels[k])
    message: of a pod, lifeboat may not change any label but pod-template-hash
    reason: Forbidden
  - expression: variables.old_annotations.all(k, k in ['lifeboat/released', 'lifeboat/surge-failed']
      || k in variables.new_annotations && variables.new_annotations[k] == variables.old_annotations[k])
      && variables.new_annotations.all(k, k in ['lifeboat/released', 'lifeboat/surge-failed']
      || k in variables.old_annotations && variables.old_annotations[k] == variables.new_annotations[k])
    message: of a pod, lifeboat may not change annotations other than its own
    reason: Forbidden
  - expression: variables.new_ownerReferences.all(o, o in variables.old_ownerReferences
      || o.apiVersion == 'apps/v1' && o.kind == 'Deployment' && !o.?controller.orValue(false))
      && variables.old_ownerReferences.all(o, o in variables.new_ownerReferences ||
      o.apiVersion == 'apps/v1' && o.kind in ['ReplicaSet', 'Deployment'])
    message: of a pod, lifeboat may not change its owners, except to swap a ReplicaSet
      for a Deployment that does not control it
    reason: Forbidden
  variables:
  - expression: oldObject.metadata.?labels.orValue({})
    name: old_labels
  - expression: object.metadata.?labels.orValue({})
    name: new_labels
  - expression: oldObject.metadata.?annotations.orValue({})
    name: old_annotations
  - expression: object.metadata.?annotations.orValue({})
    name: new_annotations
  - expression: oldObject.metadata.?ownerReferences.orValue([])
    name: old_ownerReferences
  - expression: object.metadata.?ownerReferences.orValue([])
    name: new_ownerReferences
  - expression: oldObject.metadata.?finalizers.orValue([])
    name: old_finalizers
  - expression: object.metadata.?finalizers.orValue([])
    name: new_finalizers
status: {}
