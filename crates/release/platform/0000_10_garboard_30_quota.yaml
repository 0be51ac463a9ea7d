apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:cluster-quota
rules:
  - apiGroups: [quota.openshift.io]
    resources: [clusterresourcequotas]
    verbs: [get]
  - apiGroups: [quota.openshift.io]
    resources: [clusterresourcequotas/status]
    verbs: [update, patch]
  # A quota may count any kind. There is no `get`, which would also open pods/exec and nodes/proxy.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:cluster-quota
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:cluster-quota"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cluster-quota"}
