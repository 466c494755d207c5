# Trains on CAIL-big with one node's eight GPUs, and then frees them. The model is /storage/runs/big/model.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: neurjudge-train
spec:
  entrypoint: python jobs/train_big.py --workers 8 --out /storage/runs/big
  backoffLimit: 3 # each retry gets a new cluster, and resumes from --out
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token, secretName: neurjudge-ray}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 600}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          restartPolicy: Never
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: head
              image: &image REGISTRY/neurjudge:0.1.0
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
              env: &env
                - {name: NEURJUDGE_CACHE, value: /storage/cache/neurjudge}
                - {name: HF_HOME, value: /storage/cache/huggingface}
              envFrom: &secrets
                - secretRef: {name: neurjudge-s3, optional: true}
              volumeMounts: &mounts
                - {name: storage, mountPath: /storage}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes: &volumes
            - name: storage
              persistentVolumeClaim: {claimName: neurjudge-storage}
            - name: shared-memory # Ray's object store, and NCCL between a pod's GPUs
              emptyDir: {medium: Memory}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 1 # one pod, so that no gradient crosses the network
        template:
          spec:
            restartPolicy: Never
            securityContext: *user
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: *image
                resources:
                  requests: {cpu: "40", memory: 160Gi, nvidia.com/gpu: 8}
                  limits: {cpu: "40", memory: 160Gi, nvidia.com/gpu: 8}
                env: *env
                envFrom: *secrets
                volumeMounts: *mounts
            volumes: *volumes
