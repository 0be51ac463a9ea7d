# Infrastructure and Proxy may name any of them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:cloud-operator
  namespace: openshift-config
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:cloud-operator
  namespace: openshift-config
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:cloud-operator"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cloud-operator"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:cloud-operator
  namespace: openshift-config-managed
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-cloud-config]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:cloud-operator
  namespace: openshift-config-managed
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:cloud-operator"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cloud-operator"}
