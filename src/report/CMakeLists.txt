gputriage_module(report USES base)
