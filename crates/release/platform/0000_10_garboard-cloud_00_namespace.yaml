# What OpenShift's payloads ship for cloud controllers is in the platform release under the same names. So a
# payload's copies are supplanted, and deleting ClusterVersion takes none of them along.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
    openshift.io/node-selector: ""
    workload.openshift.io/allowed: management
  labels:
    openshift.io/run-level: "0"
    openshift.io/cluster-monitoring: "true"
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cloud-controller-manager
  namespace: openshift-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cloud-node-manager
  namespace: openshift-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cloud-controller-manager
  namespace: openshift-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cloud-controller-manager]
    verbs: [get, list, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cloud-controller-manager
  namespace: openshift-cloud-controller-manager
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cloud-controller-manager}
subjects:
  - {kind: ServiceAccount, namespace: openshift-cloud-controller-manager, name: cloud-controller-manager}
