find_package(PkgConfig REQUIRED)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

gputriage_module(io USES base LINKS PkgConfig::ISAL PkgConfig::ZSTD)
target_include_directories(gputriage_io SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})

find_package(simdjson REQUIRED)
target_link_libraries(gputriage_io PRIVATE simdjson::simdjson)

find_package(tomlplusplus REQUIRED)
target_link_libraries(gputriage_io PRIVATE tomlplusplus::tomlplusplus)
