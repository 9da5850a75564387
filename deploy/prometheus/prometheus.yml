# The rules expect the job to be named gputriage.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: gputriage
    static_configs:
      - targets: ["127.0.0.1:9477"]
