groups:
  - name: gputriage
    rules:
      - alert: GputriageAgentDown
        expr: up{job="gputriage"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} does not answer, so its GPUs are not watched."
      - alert: GputriageSamplesStale
        expr: gputriage_sample_age_seconds > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets no GPU readings. Its driver may hang."
      - alert: GputriageKernelLogUnread
        expr: gputriage_kernel_log_followed == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read its kernel log, so faults may go unseen."
      # A counter's first incident creates its series, and increase() cannot see that. The last clause keeps a
      # Prometheus that has just started, or a target that comes back, from announcing old incidents.
      - alert: GputriageHardwareIncident
        expr: |
          increase(gputriage_incidents_total{origin="hardware"}[15m]) > 0
          or (
            gputriage_incidents_total{origin="hardware"} > 0
            unless gputriage_incidents_total offset 15m
            and on (job, instance) up offset 15m == 1
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} had a hardware incident: {{ $labels.code }}."
      - alert: GputriageCriticalFinding
        expr: sum by (instance, kind) (gputriage_findings{severity="critical"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a critical {{ $labels.kind }}. Its page says what to do."
      - alert: GputriageHotGpu
        expr: gputriage_gpu_excess_celsius > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} runs over 10 °C hotter than its power explains."
      - alert: GputriageManyNodesThrottled
        expr: |
          count(count by (instance) (gputriage_findings{kind="thermal_throttle", severity!="info"} > 0)) >= 3
          and
          count(count by (instance) (gputriage_findings{kind="thermal_throttle", severity!="info"} > 0))
            >= 0.1 * count(up{job="gputriage"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} nodes throttle for heat. Check the room's cooling before draining any."
  - name: gputriage-control
    rules:
      - alert: GputriageControlYielded
        expr: gputriage_control_yielded_settings > 0
        labels: {severity: warning}
        annotations:
          summary: "Someone else changed a setting that the controller at {{ $labels.instance }} held."
      - alert: GputriageControlWritesFail
        expr: increase(gputriage_control_failed_writes_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A device refuses the writes of the controller at {{ $labels.instance }}."
      - alert: GputriageControlStale
        expr: gputriage_control_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The controller at {{ $labels.instance }} lacks sound telemetry, and has handed control back."
      - alert: GputriageControlFellBack
        expr: gputriage_control_fallen_back == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} has too many late requests, and the controller has handed it back."
