# The controller of GPU clocks on every GPU node. It only advises until you add --apply to its arguments.
# It finds the engines in Prometheus, and needs no access to the API server.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gputriage-control
data:
  control.toml: |
    profile = "h100-llama70b"
    ttft_p99 = "2s"
    tpot_p99 = "100ms"
    listen = "0.0.0.0:9401"
    state_dir = "/var/lib/gputriage/control"

    [prometheus]
    url = "http://prometheus.monitoring.svc:9090"

    [[pool]]
    name = "llama"
    discover_labels = ["job=vllm"]
    gpus_per_replica = 4
    # canary_gpus = [0, 1, 2, 3]  # control only the engines on these, and compare them with the others

    [clocks]
    min_mhz = 780
    max_mhz = 1830
  # Apart from the rest, so that a slip there does not stop the restoring.
  guard.toml: |
    state_dir = "/var/lib/gputriage/control"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gputriage-control
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gputriage-control}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gputriage-control}
    spec:
      runtimeClassName: nvidia
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120
      initContainers:
        # A sidecar, which needs Kubernetes 1.29: it starts before the controller and is stopped after it. It unlocks
        # the clocks when the controller is killed, and those that an earlier pod left locked.
        - name: guard
          restartPolicy: Always
          image: gputriage:0.1.0 # built from deploy/container; put your own registry in front
          args: [control, --config, /etc/gputriage/guard.toml, --guard]
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 256Mi}
          # Locking and unlocking clocks needs root's privileges.
          securityContext: &root {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          volumeMounts: &mounts
            - {name: config, mountPath: /etc/gputriage, readOnly: true}
            - {name: state, mountPath: /var/lib/gputriage/control}
            - {name: locks, mountPath: /run/lock/gputriage}
      containers:
        - name: control
          image: gputriage:0.1.0
          args: [control, --config, /etc/gputriage/control.toml]
          ports:
            - {name: metrics, containerPort: 9401}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext: *root
          volumeMounts: *mounts
      volumes:
        - name: config
          configMap: {name: gputriage-control}
        # On the node, so that the journal and what was learnt outlive the pod.
        - name: state
          hostPath: {path: /var/lib/gputriage/control, type: DirectoryOrCreate}
        - name: locks
          hostPath: {path: /run/lock/gputriage, type: DirectoryOrCreate}
