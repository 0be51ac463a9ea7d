apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:ipsec
rules:
  # It puts the mode back into a Network that was deleted.
  - apiGroups: [operator.openshift.io]
    resources: [networks]
    resourceNames: [cluster]
    verbs: [get, list, watch, patch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    resourceNames: [network]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators/status]
    resourceNames: [network]
    verbs: [update]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools, machineconfigs]
    verbs: [list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    resourceNames: [80-ipsec-extensions]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:ipsec
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:ipsec"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:ipsec"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:ipsec
  namespace: garboard-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ipsec]
    verbs: [get, list, watch, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:ipsec
  namespace: garboard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:ipsec"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:ipsec"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:ipsec-directive-reader
  namespace: garboard-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ipsec]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:ipsec-directive-reader
  namespace: garboard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:ipsec-directive-reader"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:simulator"}
