# A release may hold any object, RBAC included, so its applier can have no less.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:release-applier
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:release-applier"}
---
# Each process reports on itself, and on the other once that one has stopped renewing its lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:operator-status
rules:
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    resourceNames: [garboard-base, garboard-platform]
    verbs: [get, list, watch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators/status]
    resourceNames: [garboard-base, garboard-platform]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:operator-status
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:operator-status"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:base"}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:platform"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:leases
  namespace: garboard-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [garboard-base, garboard-platform]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:leases
  namespace: garboard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:leases"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:base"}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:platform"}
