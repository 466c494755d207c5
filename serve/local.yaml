# For this machine alone. Set `model`, then: serve deploy serve/local.yaml
proxy_location: HeadOnly
http_options: {host: 127.0.0.1, port: 8000}
logging_config: {enable_access_log: false}
applications:
  - name: neurjudge
    import_path: neurjudge.runtime.application:build
    args:
      model: neurjudge-demo/model # a path from where the head was started, or a URI
