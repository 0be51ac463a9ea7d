# Whoever can exempt a namespace or choose its IDs can be root on a node. The API server itself checks this, so it holds
# while base is down, and base's own writes depend on no webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: garboard-namespace-guard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        # Both subresources can change metadata too.
        resources: [namespaces, namespaces/finalize, namespaces/status]
  variables:
    - name: labels
      expression: "object.metadata.?labels.orValue({})"
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    - name: annotations
      expression: "object.metadata.?annotations.orValue({})"
    - name: oldAnnotations
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: isClusterAdmin
      expression: "authorizer.group('*').resource('*').check('*').allowed()"
    # The projects server passes on a new Project's metadata only if it comes from a cluster admin.
    - name: isNewProject
      expression: "oldObject == null && request.userInfo.username == 'system:garboard:projects'"
  validations:
    - expression: >-
        ['openshift.io/run-level', 'security.openshift.io/disable-securitycontextconstraints']
          .all(key, variables.labels[?key] == variables.oldLabels[?key])
        || variables.isNewProject || variables.isClusterAdmin
      reason: Forbidden
      message: only a cluster admin may change the labels that exempt a namespace from security context constraints
    - expression: >-
        request.userInfo.username == 'system:garboard:namespace-security'
        || ['openshift.io/sa.scc.uid-range', 'openshift.io/sa.scc.supplemental-groups', 'openshift.io/sa.scc.mcs']
          .all(key, variables.annotations[?key] == variables.oldAnnotations[?key])
        || variables.isNewProject || variables.isClusterAdmin
      reason: Forbidden
      message: only a cluster admin may change a namespace's openshift.io/sa.scc annotations
    - expression: >-
        oldObject != null
        || !(object.metadata.name in ['garboard-system', 'openshift', 'openshift-infra', 'openshift-node'])
        || variables.isClusterAdmin
      reason: Forbidden
      message: only a cluster admin may create a namespace that is exempt from security context constraints
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: garboard-namespace-guard
spec:
  policyName: garboard-namespace-guard
  validationActions: [Deny]
