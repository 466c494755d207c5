# Searches tau and the lambdas on a tenth of CAIL-big. The settings are /storage/runs/search/best.yaml.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: neurjudge-tune
spec:
  entrypoint: >-
    python jobs/tune.py --data cail-big --preset big --share 0.1 --trials 48 --parallel 8
    --out /storage/runs/search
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
                requests: {cpu: "4", memory: 32Gi}
                limits: {cpu: "4", memory: 32Gi}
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
        maxReplicas: 2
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
                  requests: {cpu: "16", memory: 48Gi, nvidia.com/gpu: 4}
                  limits: {cpu: "16", memory: 48Gi, nvidia.com/gpu: 4}
                env: *env
                envFrom: *secrets
                volumeMounts: *mounts
            volumes: *volumes
