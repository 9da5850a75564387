find_package(simdjson REQUIRED)

gputriage_module(stragglers USES io stats LINKS simdjson::simdjson)
