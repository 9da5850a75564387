gputriage_module(diagnose USES telemetry stragglers faults thermal)
