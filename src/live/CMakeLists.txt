gputriage_module(live USES devices ingest views)
