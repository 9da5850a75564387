find_package(date REQUIRED)

gputriage_module(clocks USES model faults LINKS date::date-tz)
