# The CRD fills in the IPsec mode, Disabled.
apiVersion: operator.openshift.io/v1
kind: Network
metadata: {name: cluster}
spec:
  defaultNetwork:
    ovnKubernetesConfig: {}
