apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:scc-admission
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # For exec and attach, whose requests do not carry the pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:scc-admission
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:scc-admission"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:scc-admission"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:namespace-security
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [patch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [featuregates]
    verbs: [list, watch]
  - apiGroups: [security.internal.openshift.io]
    resources: [rangeallocations]
    verbs: [create, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:namespace-security
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:namespace-security"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:namespace-security"}
