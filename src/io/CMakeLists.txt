gputriage_module(io USES base)

find_package(simdjson REQUIRED)
target_link_libraries(gputriage_io PRIVATE simdjson::simdjson)
