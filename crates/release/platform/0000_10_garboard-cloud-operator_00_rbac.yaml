apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:cloud-operator
  annotations:
    capability.openshift.io/name: CloudControllerManager
rules:
  - apiGroups: [config.openshift.io]
    resources: [infrastructures, networks, proxies]
    resourceNames: [cluster]
    verbs: [get, list, watch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    resourceNames: [cloud-controller-manager]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators/status]
    resourceNames: [cloud-controller-manager]
    verbs: [update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles]
    verbs: [get, list, watch, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames:
      - azure-cloud-controller-manager
      - gcp-cloud-controller-manager
      - nutanix-cloud-controller-manager
      - vsphere-cloud-controller-manager
    verbs: [update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames:
      - cloud-controller-manager:azure-cloud-controller-manager
      - gcp-cloud-controller-manager:cloud-provider
      - nutanix-cloud-controller-manager:nutanix-cloud-controller-manager
      - vsphere-cloud-controller-manager:cloud-controller-manager
      - vsphere-cloud-controller-manager:vsphere-cloud-controller-manager
    verbs: [update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [cloud-controller-manager]
    verbs: [bind]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, watch, create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames:
      - azure-load-balancer-tcp-idle-timeout-annotation-validation-policy
      - azure-load-balancer-tcp-idle-timeout-validation-annotation-binding
      - network-tier-annotation-binding
      - network-tier-annotation-validation-policy
      - openshift-cloud-controller-manager-cloud-provider-aws
      - openshift-cloud-controller-manager-cloud-provider-azure-node-admission
    verbs: [update, patch, delete]
  # It may not escalate, so it holds what it grants to the providers.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch, update]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:cloud-operator
  annotations:
    capability.openshift.io/name: CloudControllerManager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:cloud-operator"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:cloud-operator"}
