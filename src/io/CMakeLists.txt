find_package(PkgConfig REQUIRED)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET GLOBAL libarchive)
pkg_check_modules(ICU REQUIRED IMPORTED_TARGET GLOBAL icu-i18n icu-uc)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

gputriage_module(io USES base LINKS PkgConfig::ISAL PkgConfig::ZSTD PkgConfig::ARCHIVE PkgConfig::ICU)
target_include_directories(gputriage_io SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})

find_package(simdjson REQUIRED)
target_link_libraries(gputriage_io PRIVATE simdjson::simdjson)

find_package(tomlplusplus REQUIRED)
target_link_libraries(gputriage_io PRIVATE tomlplusplus::tomlplusplus)
