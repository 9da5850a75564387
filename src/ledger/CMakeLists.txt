gputriage_module(ledger USES telemetry)
