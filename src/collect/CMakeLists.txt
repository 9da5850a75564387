find_package(nlohmann_json REQUIRED)

gputriage_module(collect USES sources LINKS PkgConfig::ARCHIVE nlohmann_json::nlohmann_json)
