gputriage_module(model USES base)
