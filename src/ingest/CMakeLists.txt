gputriage_module(ingest USES telemetry stragglers faults serving devices)
