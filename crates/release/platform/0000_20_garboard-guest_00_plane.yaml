# The API server is a pod, and finds the platform process by its Service in the management cluster.
apiVersion: v1
kind: Service
metadata:
  name: projects
  namespace: garboard-system
spec:
  type: ExternalName
  externalName: platform
---
# The API server would name its own port here, and not the published one.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kubernetes
  namespace: default
  labels:
    kubernetes.io/service-name: kubernetes
addressType: IPv4
endpoints:
  - addresses: [API_ADDRESS]
ports:
  - {name: https, port: API_PORT, protocol: TCP}
---
# The cloud controller, whichever platform's it is.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:cloud
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [""]
    resources: [nodes/status, services/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, update, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:cloud
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:cloud"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cloud"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:cloud
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cloud-controller-manager]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:cloud
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:cloud"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cloud"}
---
# Tells the management cluster how the guest is doing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:reporter
rules:
  - apiGroups: [config.openshift.io]
    resources: [clusterversions, clusteroperators]
    verbs: [list, watch]
  # It keeps the guest on the release of its HostedCluster.
  - apiGroups: [config.openshift.io]
    resources: [clusterversions]
    resourceNames: [version]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:reporter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:reporter"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:reporter"}
