# One controller for the whole cluster, which exports the replicas that autoscaler.yaml follows. It touches no device,
# and only advises until you add --apply to its arguments.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gputriage-replicas
data:
  control.toml: |
    profile = "h100-llama70b"
    ttft_p99 = "2s"
    tpot_p99 = "100ms"
    listen = "0.0.0.0:9401"
    state_dir = "/var/lib/gputriage"

    [prometheus]
    url = "http://prometheus.monitoring.svc:9090"

    [[pool]]
    name = "llama"
    prometheus_labels = ["job=vllm"]
    gpus_per_replica = 4
    max_replicas = 16
    # Asks for fewer replicas while traffic is low. A spike that comes faster than a replica starts then misses the targets.
    power_off = false
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gputriage-replicas
spec:
  serviceName: gputriage-replicas
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gputriage-replicas}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gputriage-replicas}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 65534}
      containers:
        - name: control
          image: gputriage:0.1.0 # built from deploy/container; put your own registry in front
          args: [control, --config, /etc/gputriage/control.toml]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          ports:
            - {name: metrics, containerPort: 9401}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: config, mountPath: /etc/gputriage, readOnly: true}
            - {name: state, mountPath: /var/lib/gputriage}
      volumes:
        - name: config
          configMap: {name: gputriage-replicas}
  volumeClaimTemplates:
    - metadata: {name: state} # what was learnt about the demand
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
