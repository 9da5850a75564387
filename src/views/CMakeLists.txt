gputriage_module(views USES clocks report diagnose simulation)
