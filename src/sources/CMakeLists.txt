find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)

gputriage_module(sources USES telemetry stragglers LINKS pugixml::pugixml simdjson::simdjson PkgConfig::RE2)
