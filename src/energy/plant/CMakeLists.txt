gputriage_module(plant USES thermal)
