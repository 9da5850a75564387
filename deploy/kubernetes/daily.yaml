# The daily report, from a Prometheus that scrapes dcgm-exporter and kube-state-metrics.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: gputriage-daily
spec:
  schedule: "0 6 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 43200
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 21600
      template:
        metadata:
          labels: {app.kubernetes.io/name: gputriage-daily}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            fsGroup: 65534
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: diagnose
              image: gputriage:0.1.0 # built from deploy/container; put your own registry in front
              args:
                - diagnose
                - --prometheus=http://prometheus-operated.monitoring:9090 # yours
                - --since=2d # so that one missed run leaves no hole
                - --history=/data/history.db
                - --silence=/etc/gputriage/silence.toml
                - --html=/data/report.html
              env:
                - {name: NVIDIA_VISIBLE_DEVICES, value: void}
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: silence, mountPath: /etc/gputriage, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: gputriage-daily}}
            - {name: silence, configMap: {name: gputriage-silence}}
            - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gputriage-daily
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gputriage-silence
data:
  silence.toml: |
    # [[silence]] entries go here.
