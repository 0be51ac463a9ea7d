# The supervisor assembles the images of hosted control planes when the first is asked for, and runs guests' nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:guests
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:guests
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:guests"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:guests"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:guests
  namespace: garboard-hosted
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:guests
  namespace: garboard-hosted
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:guests"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:guests"}
