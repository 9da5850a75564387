find_package(nlohmann_json REQUIRED)

gputriage_module(report USES base LINKS nlohmann_json::nlohmann_json)
