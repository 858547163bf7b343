---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lifeboat
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: '''lifeboat'' in request.userInfo.groups || request.userInfo.username
      in [''system:serviceaccount:kube-system:lifeboat'', ''system:serviceaccount:kube-system:lifeboat-serve'']'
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
  - expression: variables.old_labels.all(k, k in ['pod-template-hash', 'rollouts-pod-template-hash']
      || k in variables.new_labels && variables.new_labels[k] == variables.old_labels[k])
      && variables.new_labels.all(k, k in ['pod-template-hash', 'rollouts-pod-template-hash']
      || k in variables.old_labels && variables.old_labels[k] == variables.new_labels[k])
    message: of a pod, lifeboat may not change any label but pod-template-hash and
      rollouts-pod-template-hash
    reason: Forbidden
  - expression: variables.old_annotations.all(k, k in ['lifeboat/released', 'lifeboat/surge-failed',
      'lifeboat/eviction-held', 'lifeboat/withdrawn', 'karpenter.sh/do-not-disrupt']
      || k in variables.new_annotations && variables.new_annotations[k] == variables.old_annotations[k])
      && variables.new_annotations.all(k, k in ['lifeboat/released', 'lifeboat/surge-failed',
      'lifeboat/eviction-held', 'lifeboat/withdrawn', 'karpenter.sh/do-not-disrupt']
      || k in variables.old_annotations && variables.old_annotations[k] == variables.new_annotations[k])
    message: of a pod, lifeboat may not change annotations other than its own
    reason: Forbidden
  - expression: variables.new_annotations[?'karpenter.sh/do-not-disrupt'] == variables.old_annotations[?'karpenter.sh/do-not-disrupt']
      || [variables.old_annotations, variables.new_annotations].all(a, !('karpenter.sh/do-not-disrupt'
      in a) || 'lifeboat/eviction-held' in a && a['karpenter.sh/do-not-disrupt'].matches('^[0-9]+s$'))
    message: of a pod, lifeboat may not change karpenter.sh/do-not-disrupt, except
      as a number of seconds beside a hold
    reason: Forbidden
  - expression: '!(''lifeboat/withdrawn'' in variables.new_annotations) || variables.new_annotations[?''lifeboat/withdrawn'']
      == variables.old_annotations[?''lifeboat/withdrawn'']'
    message: of a pod, lifeboat may not change lifeboat/withdrawn, except to remove
      it
    reason: Forbidden
  - expression: variables.new_ownerReferences.all(o, o in variables.old_ownerReferences
      || o.apiVersion == 'apps/v1' && o.kind == 'ReplicaSet' && variables.old_ownerReferences.exists(old,
      old.uid == o.uid && old.kind == o.kind && old.name == o.name) || (o.apiVersion
      == 'apps/v1' && o.kind == 'Deployment' || o.apiVersion == 'argoproj.io/v1alpha1'
      && o.kind == 'Rollout') && (!o.?controller.orValue(false) || 'lifeboat/released'
      in variables.new_annotations && variables.new_ownerReferences.exists(set, set.kind
      == 'ReplicaSet'))) && variables.old_ownerReferences.all(o, o in variables.new_ownerReferences
      || o.apiVersion == 'apps/v1' && o.kind == 'ReplicaSet' || (o.apiVersion == 'apps/v1'
      && o.kind == 'Deployment' || o.apiVersion == 'argoproj.io/v1alpha1' && o.kind
      == 'Rollout'))
    message: of a pod, lifeboat may not change its owners, except to release it from
      its ReplicaSet to a Deployment or Rollout, and to give it back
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lifeboat
spec:
  policyName: lifeboat
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lifeboat-status
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: '''lifeboat'' in request.userInfo.groups || request.userInfo.username
      in [''system:serviceaccount:kube-system:lifeboat'', ''system:serviceaccount:kube-system:lifeboat-serve'']'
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
      - pods/status
  validations:
  - expression: '''lifeboat/released'' in oldObject.metadata.?annotations.orValue({})
      && oldObject.metadata.?ownerReferences.orValue([]).all(o, !o.?controller.orValue(false)
      || (o.apiVersion == ''apps/v1'' && o.kind == ''Deployment'' || o.apiVersion
      == ''argoproj.io/v1alpha1'' && o.kind == ''Rollout''))'
    message: of a pod, lifeboat may not change its status, unless it is released
    reason: Forbidden
  - expression: variables.new_finalizers == variables.old_finalizers
    message: of a pod, lifeboat may not change its finalizers
    reason: Forbidden
  - expression: variables.new_labels == variables.old_labels
    message: of a pod, lifeboat may not change any label with its status
    reason: Forbidden
  - expression: variables.old_annotations.all(k, k in ['lifeboat/withdrawn'] || k
      in variables.new_annotations && variables.new_annotations[k] == variables.old_annotations[k])
      && variables.new_annotations.all(k, k in ['lifeboat/withdrawn'] || k in variables.old_annotations
      && variables.old_annotations[k] == variables.new_annotations[k])
    message: of a pod, lifeboat may not change annotations other than lifeboat/withdrawn
    reason: Forbidden
  - expression: variables.old_status.all(k, k in ['conditions'] || k in variables.new_status
      && variables.new_status[k] == variables.old_status[k]) && variables.new_status.all(k,
      k in ['conditions'] || k in variables.old_status && variables.old_status[k]
      == variables.new_status[k])
    message: of a pod, lifeboat may not change its status, apart from two conditions
    reason: Forbidden
  - expression: variables.new_status.?conditions.orValue([]).filter(c, !(c.type in
      ['Ready', 'ContainersReady'])) == variables.old_status.?conditions.orValue([]).filter(c,
      !(c.type in ['Ready', 'ContainersReady']))
    message: of a pod, lifeboat may not change its status, apart from two conditions
    reason: Forbidden
  - expression: variables.new_status.?conditions.orValue([]).filter(c, c.type in ['Ready',
      'ContainersReady']).map(c, c.type + c.status) in [['ReadyFalse', 'ContainersReadyFalse'],
      ['ContainersReadyFalse', 'ReadyFalse']]
    message: of a pod, lifeboat may not change Ready and ContainersReady, except both
      to False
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
  - expression: dyn(oldObject.status)
    name: old_status
  - expression: dyn(object.status)
    name: new_status
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lifeboat-status
spec:
  policyName: lifeboat-status
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lifeboat-withdrawn
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: '''lifeboat/withdrawn'' in oldObject.metadata.?annotations.orValue({})
      && !has(oldObject.metadata.deletionTimestamp) && ''lifeboat/released'' in oldObject.metadata.?annotations.orValue({})
      && oldObject.metadata.?ownerReferences.orValue([]).all(o, !o.?controller.orValue(false)
      || (o.apiVersion == ''apps/v1'' && o.kind == ''Deployment'' || o.apiVersion
      == ''argoproj.io/v1alpha1'' && o.kind == ''Rollout''))'
    name: is-withdrawn
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods/status
  validations:
  - expression: '!object.status.?conditions.orValue([]).exists(c, c.type in [''Ready'',
      ''ContainersReady''] && c.status == ''True'')'
    message: lifeboat has withdrawn the pod, which is not Ready while it has lifeboat/withdrawn
    reason: Forbidden
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lifeboat-withdrawn
spec:
  policyName: lifeboat-withdrawn
  validationActions:
  - Deny
