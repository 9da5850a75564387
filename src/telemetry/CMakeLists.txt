gputriage_module(telemetry USES io)

find_package(pugixml REQUIRED)
target_link_libraries(gputriage_telemetry PRIVATE pugixml::pugixml)
