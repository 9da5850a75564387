gputriage_module(demo USES telemetry)
