gputriage_module(telemetry USES model io stats)
