apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-node-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cloud-node-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-node-manager}
subjects:
  - {kind: ServiceAccount, namespace: openshift-cloud-controller-manager, name: cloud-node-manager}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cloud-controller-manager
  namespace: kube-system
  annotations:
    capability.openshift.io/name: CloudControllerManager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: openstack-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: openstack-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: openstack-cloud-controller-manager}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: cloud-controller-manager}
---
# The operator would make this one, but has no rights in kube-system.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: azure-cloud-provider
  namespace: kube-system
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [aks-managed-resource-locker]
    verbs: [get, list, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: azure-cloud-provider:azure-cloud-provider
  namespace: kube-system
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: azure-cloud-provider}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: azure-cloud-provider}
