gputriage_module(io USES base)
