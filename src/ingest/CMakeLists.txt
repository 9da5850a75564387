gputriage_module(ingest USES sources serving devices)
