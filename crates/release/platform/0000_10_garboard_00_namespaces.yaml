apiVersion: v1
kind: Namespace
metadata:
  name: garboard-system
  labels:
    openshift.io/run-level: "0"
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-config
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-config-managed
