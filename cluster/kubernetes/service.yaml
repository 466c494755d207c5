# Serves the model inside Kubernetes at neurjudge-api-serve-svc:8000, behind the API key.
# To roll in another model, change `model` and apply this again.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: neurjudge-api
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8000}
    logging_config: {enable_access_log: false}
    applications:
      - name: neurjudge
        import_path: neurjudge.runtime.application:build
        args:
          model: /storage/runs/big/model
          device: gpu
          min_replicas: 2
          max_replicas: 7 # two fit on a GPU, and a rollout needs one place
  rayClusterConfig:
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
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
              env: &env
                - {name: NEURJUDGE_CACHE, value: /storage/cache/neurjudge}
                - {name: HF_HOME, value: /storage/cache/huggingface}
                - name: NEURJUDGE_API_KEY
                  valueFrom:
                    secretKeyRef: {name: neurjudge-api, key: key}
              envFrom: &secrets
                - secretRef: {name: neurjudge-s3, optional: true}
              volumeMounts: &mounts
                - {name: storage, mountPath: /storage}
                - {name: shared-memory, mountPath: /dev/shm}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
          volumes: &volumes
            - name: storage
              persistentVolumeClaim: {claimName: neurjudge-storage}
            - name: shared-memory # Ray's object store, and NCCL between a pod's GPUs
              emptyDir: {medium: Memory}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 4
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
                  requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
                env: *env
                envFrom: *secrets
                volumeMounts: *mounts
            volumes: *volumes
