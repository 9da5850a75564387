find_package(pugixml REQUIRED)

gputriage_module(sources USES telemetry stragglers LINKS pugixml::pugixml)
