apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:routes
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [route.openshift.io]
    resources: [routes/custom-host]
    verbs: [create, update]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create]
  - apiGroups: [config.openshift.io]
    resources: [ingresses]
    verbs: [get]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [0000-garboard-routes]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:routes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:routes"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:routes"}
---
# As on OpenShift, a project's members may choose a host, and only a cluster admin may change one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:routes:aggregate-to-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [create, delete, deletecollection, patch, update]
  - apiGroups: [route.openshift.io]
    resources: [routes/custom-host]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:routes:aggregate-to-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes, routes/status]
    verbs: [get, list, watch]
---
# On OpenShift too, a project's admin has to be given this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: monitoring-edit
  annotations: {release.openshift.io/create-only: "true"}
rules:
  - apiGroups: [monitoring.coreos.com]
    resources: [podmonitors, prometheusrules, servicemonitors]
    verbs: [create, delete, get, list, patch, update, watch]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: openshift-default
  annotations: {release.openshift.io/create-only: "true"}
spec:
  controller: openshift.io/ingress-to-route
