apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata:
  name: garboard-base
spec: {}
status:
  versions:
    - {name: operator, version: "0.0.1-snapshot"}
  relatedObjects:
    - {group: "", resource: namespaces, name: garboard-system}
---
apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata:
  name: garboard-platform
spec: {}
status:
  versions:
    - {name: operator, version: "0.0.1-snapshot"}
  relatedObjects:
    - {group: "", resource: namespaces, name: garboard-system}
    - {group: config.openshift.io, resource: clusterversions, name: version}
