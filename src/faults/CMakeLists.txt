gputriage_module(faults USES io stats)
