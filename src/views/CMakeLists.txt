gputriage_module(views USES clocks report history simulation)
