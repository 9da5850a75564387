# promtool test rules alerts_test.yml. The series are synthetic, with a value a minute.
rule_files: [alerts.yml]
tests:
  - name: a silent agent, but not a restart
    interval: 1m
    input_series:
      - {series: 'up{job="gputriage",instance="a"}', values: 1 0x10}
      - {series: 'up{job="gputriage",instance="b"}', values: 1x6 0 0 1}
      - {series: 'up{job="other",instance="c"}', values: 0x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: GputriageAgentDown
        exp_alerts:
          - exp_labels: {severity: warning, job: gputriage, instance: a}
            exp_annotations: {summary: "The agent at a does not answer, so its GPUs are not watched."}
  - name: a hung driver
    interval: 1m
    input_series:
      - {series: 'gputriage_sample_age_seconds{instance="a"}', values: 1+60x10}
      - {series: 'gputriage_sample_age_seconds{instance="b"}', values: 1x4 70 1}
    alert_rule_test:
      - eval_time: 5m
        alertname: GputriageSamplesStale
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a gets no GPU readings. Its driver may hang.}
  - name: an unread kernel log, but not a rotation
    interval: 1m
    input_series:
      - {series: 'gputriage_kernel_log_followed{instance="a"}', values: 0x20}
      - {series: 'gputriage_kernel_log_followed{instance="b"}', values: 1x18 0 0}
    alert_rule_test:
      - eval_time: 20m
        alertname: GputriageKernelLogUnread
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot read its kernel log, so faults may go unseen."}
  - name: a first and a further incident, but not an old one or a user's
    interval: 1m
    input_series:
      - {series: 'up{job="j",instance="a"}', values: 1x60}
      - {series: 'gputriage_incidents_total{job="j",instance="a",origin="hardware",code="79"}', values: _x20 1x40}
      - {series: 'gputriage_incidents_total{job="j",instance="a",origin="hardware",code="48"}', values: 1x20 2x39}
      - {series: 'gputriage_incidents_total{job="j",instance="a",origin="hardware",code="119"}', values: 3x60}
      - {series: 'gputriage_incidents_total{job="j",instance="a",origin="user",code="13"}', values: 0+1x60}
    alert_rule_test:
      - {eval_time: 5m, alertname: GputriageHardwareIncident, exp_alerts: []}
      - eval_time: 25m
        alertname: GputriageHardwareIncident
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a, origin: hardware, code: "79"}
            exp_annotations: {summary: "a had a hardware incident: 79."}
          - exp_labels: {severity: warning, job: j, instance: a, origin: hardware, code: "48"}
            exp_annotations: {summary: "a had a hardware incident: 48."}
      - {eval_time: 50m, alertname: GputriageHardwareIncident, exp_alerts: []}
  - name: one alert for a node's critical findings of a kind
    interval: 1m
    input_series:
      - {series: 'gputriage_findings{instance="a",kind="gpu_fault",severity="critical",gpu="0"}', values: 1x5}
      - {series: 'gputriage_findings{instance="a",kind="gpu_fault",severity="critical",gpu="1"}', values: 1x5}
      - {series: 'gputriage_findings{instance="b",kind="gpu_fault",severity="warning",gpu="0"}', values: 1x5}
      - {series: 'gputriage_findings{instance="c",kind="gpu_fault",severity="critical",gpu="0"}', values: 0x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: GputriageCriticalFinding
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: gpu_fault}
            exp_annotations: {summary: a has a critical gpu_fault. Its page says what to do.}
  - name: a lasting excess, but not a brief one
    interval: 1m
    input_series:
      - {series: 'gputriage_gpu_excess_celsius{instance="a",gpu="6"}', values: 14x40}
      - {series: 'gputriage_gpu_excess_celsius{instance="a",gpu="1"}', values: 2x25 14x15}
    alert_rule_test:
      - eval_time: 35m
        alertname: GputriageHotGpu
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, gpu: "6"}
            exp_annotations: {summary: GPU 6 of a runs over 10 °C hotter than its power explains.}
  - name: three throttled nodes, but not three GPUs on two
    interval: 1m
    input_series:
      - {series: 'up{job="gputriage",instance="a"}', values: 1x20}
      - {series: 'gputriage_findings{instance="a",kind="thermal_throttle",severity="warning",gpu="0"}', values: 1x20}
      - {series: 'gputriage_findings{instance="a",kind="thermal_throttle",severity="warning",gpu="1"}', values: 1x20}
      - {series: 'gputriage_findings{instance="b",kind="thermal_throttle",severity="warning",gpu="0"}', values: 1x20}
      - {series: 'gputriage_findings{instance="c",kind="thermal_throttle",severity="warning"}', values: _x10 1x10}
    alert_rule_test:
      - {eval_time: 8m, alertname: GputriageManyNodesThrottled, exp_alerts: []}
      - eval_time: 15m
        alertname: GputriageManyNodesThrottled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 3 nodes throttle for heat. Check the room's cooling before draining any.}
  - name: GputriageControlYielded on one controller of two
    interval: 1m
    input_series:
      - {series: 'gputriage_control_yielded_settings{instance="a"}', values: 0x4 1x5}
      - {series: 'gputriage_control_yielded_settings{instance="b"}', values: 0x10}
    alert_rule_test:
      - eval_time: 9m
        alertname: GputriageControlYielded
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Someone else changed a setting that the controller at a held."}
  - name: GputriageControlWritesFail on one controller of two
    interval: 1m
    input_series:
      - {series: 'gputriage_control_failed_writes_total{instance="a"}', values: 0+1x10}
      - {series: 'gputriage_control_failed_writes_total{instance="b"}', values: 3x10}
    alert_rule_test:
      - eval_time: 9m
        alertname: GputriageControlWritesFail
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A device refuses the writes of the controller at a."}
  - name: GputriageControlStale on one controller of two
    interval: 1m
    input_series:
      - {series: 'gputriage_control_stale{instance="a"}', values: 1x10}
      - {series: 'gputriage_control_stale{instance="b"}', values: 0x7 1 1}
    alert_rule_test:
      - eval_time: 9m
        alertname: GputriageControlStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The controller at a lacks sound telemetry, and has handed control back."}
  - name: GputriageControlFellBack on one pool of two
    interval: 1m
    input_series:
      - {series: 'gputriage_control_fallen_back{pool="a"}', values: 1x10}
      - {series: 'gputriage_control_fallen_back{pool="b"}', values: 0x7 1 1}
    alert_rule_test:
      - eval_time: 9m
        alertname: GputriageControlFellBack
        exp_alerts:
          - exp_labels: {severity: warning, pool: a}
            exp_annotations: {summary: "Pool a has too many late requests, and the controller has handed it back."}
