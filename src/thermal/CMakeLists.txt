gputriage_module(thermal USES telemetry stats)
