gputriage_module(stragglers USES io stats)
