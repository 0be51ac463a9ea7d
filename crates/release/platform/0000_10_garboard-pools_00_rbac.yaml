apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:pools
rules:
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [list, watch, create, patch, update]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [list, watch, update]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfignodes]
    verbs: [list, watch, create, patch, update, delete]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools/status, machineconfignodes/status]
    verbs: [update]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations]
    resourceNames: [cluster]
    verbs: [list, watch]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations/status]
    resourceNames: [cluster]
    verbs: [update]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    resourceNames: [machine-config]
    verbs: [list, watch, create, patch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators/status]
    resourceNames: [machine-config]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:pools
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:pools"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:pools"}
---
# The Events of nodes and pools, which have no namespace, go here.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:pools
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:pools
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:pools"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:pools"}
