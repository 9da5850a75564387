gputriage_module(stragglers USES model stats)
