# For other machines, behind a proxy that adds TLS. It deploys only if the head was started with
# NEURJUDGE_API_KEY set. Keep the key out of this file: Ray shows a config to whoever can see the dashboard.
proxy_location: EveryNode
http_options: {host: 0.0.0.0, port: 8000}
logging_config: {enable_access_log: false}
applications:
  - name: neurjudge
    import_path: neurjudge.runtime.application:build
    args:
      model: s3://bucket/runs/big/model # every node must be able to read it
      min_replicas: 2 # of the gateway too, so that one can be lost
