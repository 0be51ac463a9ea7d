# No SCC applies in the controllers' namespace, so without this the operator could be root on any node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: garboard-cloud-guard
  annotations:
    capability.openshift.io/name: CloudControllerManager
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments]
  matchConditions:
    - name: cloud-operator
      expression: "request.userInfo.username == 'system:garboard:cloud-operator'"
  variables:
    - name: pod
      expression: object.spec.template.spec
  validations:
    - expression: >-
        !variables.pod.?hostPID.orValue(false) && !variables.pod.?hostIPC.orValue(false)
        && variables.pod.?volumes.orValue([]).all(volume,
          has(volume.configMap) || has(volume.secret) || has(volume.emptyDir) || has(volume.projected))
        && (variables.pod.containers + variables.pod.?initContainers.orValue([])).all(container,
          !container.?securityContext.?privileged.orValue(false)
          && !container.?securityContext.?capabilities.?add.hasValue())
      reason: Forbidden
      message: a cloud controller may share its node's network, but not its files, processes or privileges
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: garboard-cloud-guard
  annotations:
    capability.openshift.io/name: CloudControllerManager
spec:
  policyName: garboard-cloud-guard
  validationActions: [Deny]
