find_package(simdjson REQUIRED)

gputriage_module(stragglers USES model io stats LINKS simdjson::simdjson)
