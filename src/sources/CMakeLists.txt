find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)

gputriage_module(sources USES telemetry stragglers LINKS pugixml::pugixml simdjson::simdjson)
