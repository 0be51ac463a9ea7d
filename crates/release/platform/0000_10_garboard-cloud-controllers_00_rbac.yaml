apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [""]
    resources: [nodes, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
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
  name: cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-controller-manager}
subjects:
  - {kind: ServiceAccount, namespace: openshift-cloud-controller-manager, name: cloud-controller-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cloud-controller-manager
  namespace: kube-system
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create, get]
  # Each loop acts as an account of its own. With a token for any account here, a controller could become cluster-admin.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames:
      - aws-cloud-provider
      - azure-cloud-provider
      - cloud-controller-manager
      - cloud-provider
      - cloud-provider-nutanix
      - node-controller
      - route-controller
      - service-controller
      - shared-informers
      - vsphere-cloud-controller-manager
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cloud-controller-manager
  namespace: kube-system
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cloud-controller-manager}
subjects:
  - {kind: ServiceAccount, namespace: openshift-cloud-controller-manager, name: cloud-controller-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cloud-controller-manager:apiserver-authentication-reader
  namespace: kube-system
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, namespace: openshift-cloud-controller-manager, name: cloud-controller-manager}
