gputriage_module(telemetry USES io stats)

find_package(pugixml REQUIRED)
target_link_libraries(gputriage_telemetry PRIVATE pugixml::pugixml)
