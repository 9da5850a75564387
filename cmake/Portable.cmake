# The toolchain of the tarball: conda-forge's compiler and libraries, which are made for glibc 2.28.
#
# What conda-forge's folder lacks is found in Debian, in the version that the unit tests ran with: header-only libraries,
# and ISA-L, libmodbus, pugixml and simdjson, which use nothing of a later glibc. The link fails if one begins to.
set(prefix $ENV{GPUTRIAGE_PORTABLE_PREFIX})
if(NOT IS_DIRECTORY "${prefix}")
  message(FATAL_ERROR "Build this preset with: ./dev package tarball")
endif()

set(CMAKE_CXX_COMPILER ${prefix}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${prefix})
set(CMAKE_LIBRARY_ARCHITECTURE x86_64-linux-gnu)
# Debian's headers come last, so that they never hide the old C library's. Warnings are the ordinary build's job.
set(CMAKE_CXX_FLAGS "-w -march=x86-64 -pthread -isystem ${prefix}/include -idirafter /usr/include" CACHE STRING "")
set(CMAKE_EXE_LINKER_FLAGS "-L${prefix}/lib -Wl,-rpath,${prefix}/lib,--disable-new-dtags,-z,relro" CACHE STRING "")
set(CMAKE_SKIP_RPATH ON)
set(MOLD_PROGRAM OFF) # it does not check the symbols that shared libraries need
