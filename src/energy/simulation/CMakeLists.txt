gputriage_module(simulation USES control)
