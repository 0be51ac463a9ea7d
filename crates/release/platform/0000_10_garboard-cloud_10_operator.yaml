# The operator, in the namespace of its controllers.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:cloud-operator
  namespace: openshift-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames: [cloud-controller-manager]
    verbs: [bind]
  # New credentials restart the pods.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:cloud-operator
  namespace: openshift-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:cloud-operator"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cloud-operator"}
