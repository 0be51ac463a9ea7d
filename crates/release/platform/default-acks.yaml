apiVersion: v1
kind: ConfigMap
metadata: {name: admin-acks, namespace: openshift-config}
