# Who did what to which object. Bodies are never logged, so no Secret is.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # Heartbeats and Kubernetes' own reads would soon push everything else out of the log.
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*"]
  - level: None
    verbs: [get, update]
    resources: [{group: coordination.k8s.io, resources: [leases]}]
  - level: None
    verbs: [get, list, watch]
    users: ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
  - level: None
    verbs: [get, list, watch]
    userGroups: ["system:serviceaccounts:kube-system"]
  - level: Metadata
