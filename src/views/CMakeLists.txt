gputriage_module(views USES report diagnose simulation)
