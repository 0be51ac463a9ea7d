# The API server, when it calls a kubelet for logs or a shell.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:kubelet-client
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kubelet-api-admin"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-apiserver"}
---
# The supervisor gives its nodes their role, reports those that it has stopped, and clears away those that it has removed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:registrar
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]
  - apiGroups: [""]
    resources: [nodes/status, pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:registrar
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:registrar"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:registrar"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:registrar
  namespace: garboard-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [local-nodes]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:registrar
  namespace: garboard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:registrar"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:registrar"}
---
# Each node enforces NetworkPolicy under kube-proxy's identity.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:network-policy
rules:
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:network-policy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:network-policy"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-proxy"}
