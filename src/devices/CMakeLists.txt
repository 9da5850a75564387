pkg_check_modules(MODBUS REQUIRED IMPORTED_TARGET GLOBAL libmodbus)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl>=7.85)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib openssl)

gputriage_module(devices USES sources LINKS ${CMAKE_DL_LIBS} PkgConfig::CURL PkgConfig::HTTPLIB PkgConfig::MODBUS)
