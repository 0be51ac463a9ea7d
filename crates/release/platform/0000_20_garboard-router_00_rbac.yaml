# NetworkPolicies take the router to be a pod of the first, and the API server one of the second.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-ingress
  labels:
    network.openshift.io/policy-group: ingress
    policy-group.network.openshift.io/ingress: ""
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-host-network
  labels:
    policy-group.network.openshift.io/host-network: ""
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:router
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list, watch]
  - apiGroups: [route.openshift.io]
    resources: [routes/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [openshift-service-ca.crt]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:router
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:router"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:router"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:router
  namespace: openshift-config-managed
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [default-ingress-cert]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:router
  namespace: openshift-config-managed
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:router"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:router"}
