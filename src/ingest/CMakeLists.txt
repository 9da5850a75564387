gputriage_module(ingest USES telemetry)
