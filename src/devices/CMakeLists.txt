pkg_check_modules(MODBUS REQUIRED IMPORTED_TARGET GLOBAL libmodbus)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl>=7.85)
# cpp-httplib describes itself to CMake or, as in Debian, to pkg-config, depending on how it was built.
find_package(httplib QUIET GLOBAL)
if(NOT httplib_FOUND)
  pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib openssl)
  add_library(httplib::httplib ALIAS PkgConfig::HTTPLIB)
endif()

gputriage_module(devices USES sources serving LINKS ${CMAKE_DL_LIBS} PkgConfig::CURL httplib::httplib PkgConfig::MODBUS)
