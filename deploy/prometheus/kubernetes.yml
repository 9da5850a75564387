# Scrapes the pods of kubernetes/daemonset.yaml. Prometheus's service account must be allowed to list and watch pods.
scrape_configs:
  - job_name: gputriage
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        selectors: [{role: pod, label: app.kubernetes.io/name=gputriage}]
    relabel_configs:
      # Alerts and the dashboard name the instance, and a pod's address changes with each restart.
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}
  # Those of kubernetes/control.yaml and control-replicas.yaml.
  - job_name: gputriage-control
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        selectors: [{role: pod, label: "app.kubernetes.io/name in (gputriage-control, gputriage-replicas)"}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
      - source_labels: [__meta_kubernetes_pod_node_name, __meta_kubernetes_pod_controller_name]
        separator: /
        target_label: instance
