# Downloads, runs and models. Every pod mounts it, so its storage class must allow ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: neurjudge-storage
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
