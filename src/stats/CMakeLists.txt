find_package(Boost REQUIRED)

gputriage_module(stats USES base LINKS Boost::headers)
