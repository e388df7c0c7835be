global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamproc
    # Compose gives the name `worker` one address for each replica.
    dns_sd_configs:
      - { names: [worker], type: A, port: 9100, refresh_interval: 15s }
  - job_name: streamproc-sink
    dns_sd_configs:
      - { names: [sink], type: A, port: 9101, refresh_interval: 15s }
