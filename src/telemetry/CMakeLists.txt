gputriage_module(telemetry USES io)
