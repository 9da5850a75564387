gputriage_module(serving USES io stats)
