# The local cloud's controller. Its rights are here, so that the operator need not hold them in order to grant them.
apiVersion: v1
kind: ServiceAccount
metadata: {name: garboard-cloud-controller-manager, namespace: openshift-cloud-controller-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:cloud
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status, services/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:cloud
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:cloud"}
subjects:
  - {kind: ServiceAccount, name: garboard-cloud-controller-manager, namespace: openshift-cloud-controller-manager}
---
# The supervisor gives the controller its way into the instance API.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:cloud-access
  namespace: openshift-cloud-controller-manager
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [garboard-cloud-access]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:cloud-access
  namespace: openshift-cloud-controller-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:cloud-access"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cloud-access"}
