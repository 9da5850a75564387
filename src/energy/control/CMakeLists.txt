gputriage_module(control USES serving plant)
