# For `ray up cluster/aws.yaml`. Set the image, the region and the instance profile, which must reach your bucket.
# Only SSH is open to the outside: `ray dashboard cluster/aws.yaml` tunnels to the head.
cluster_name: neurjudge
auth_mode: token
max_workers: 1
idle_timeout_minutes: 10

provider: {type: aws, region: us-west-2, cache_stopped_nodes: false}
auth: {ssh_user: ubuntu}

docker:
  image: REGISTRY/neurjudge:0.1.0
  container_name: neurjudge
  run_options: [--shm-size=16g]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.2xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, Encrypted: true}}
  gpu:
    min_workers: 0
    max_workers: 1
    resources: {}
    node_config:
      InstanceType: g5.48xlarge # eight GPUs on one node, so that no gradient crosses the network
      InstanceMarketOptions: {MarketType: spot} # a run resumes when a node is taken back
      IamInstanceProfile: {Name: ray-autoscaler-v1} # Ray makes it for the head
      BlockDeviceMappings: *disk

# The image has everything. Ray's defaults would install another Ray.
setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; cd /opt/neurjudge;
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
