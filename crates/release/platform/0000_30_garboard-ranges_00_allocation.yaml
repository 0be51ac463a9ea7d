# base would create it too, but the API server delays by two seconds every POST to a CRD that is new.
apiVersion: security.internal.openshift.io/v1
kind: RangeAllocation
metadata:
  name: scc-uid
  annotations:
    release.openshift.io/create-only: "true"
