gputriage_module(demo USES io)
