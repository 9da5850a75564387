gputriage_module(faults USES model stats)
