apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
    # Another class can be made the default.
    release.openshift.io/create-only: "true"
provisioner: garboard.internal/local
reclaimPolicy: Delete
volumeBindingMode: Immediate
