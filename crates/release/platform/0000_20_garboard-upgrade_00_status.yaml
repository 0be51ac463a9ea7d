# `oc adm upgrade status` fails unless this Deployment exists. Being paused, it can start no pod.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-machine-config-operator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: machine-config-operator
  namespace: openshift-machine-config-operator
  annotations:
    kubernetes.io/description: A placeholder that `oc adm upgrade status` reads. It runs nothing.
spec:
  paused: true
  replicas: 0
  selector:
    matchLabels: {k8s-app: machine-config-operator}
  template:
    metadata:
      labels: {k8s-app: machine-config-operator}
    spec:
      containers:
        - {name: placeholder, image: garboard.local/none, imagePullPolicy: Never}
