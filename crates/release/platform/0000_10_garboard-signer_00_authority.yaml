# Both stay empty until a node first asks for a certificate. With them in place, the signer may create nothing.
apiVersion: v1
kind: Secret
metadata:
  name: ipsec-signer-ca
  namespace: garboard-system
  annotations: {release.openshift.io/create-only: "true"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ipsec-signer-ca
  namespace: garboard-system
  annotations: {release.openshift.io/create-only: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:garboard:signer
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval, certificatesigningrequests/status]
    verbs: [patch]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [network.openshift.io/signer]
    verbs: [approve, sign]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:garboard:signer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:garboard:signer"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:signer"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:signer
  namespace: garboard-system
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets]
    resourceNames: [ipsec-signer-ca]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:signer
  namespace: garboard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:signer"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:garboard:signer"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:garboard:ipsec-bundle-reader
  namespace: garboard-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ipsec-signer-ca]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:garboard:ipsec-bundle-reader
  namespace: garboard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:garboard:ipsec-bundle-reader"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
