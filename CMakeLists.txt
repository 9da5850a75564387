cmake_minimum_required(VERSION 3.25)
project(gputriage VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Finds where a GPU cluster loses GPU-hours and energy")

option(GPUTRIAGE_TESTS "Build the tests" OFF)
option(GPUTRIAGE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(GPUTRIAGE_LIBFUZZER "Link the fuzzer; the fuzz preset sets this" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Batches.cmake)
include(cmake/Modules.cmake)

add_subdirectory(src)
include(cmake/Packaging.cmake)

if(GPUTRIAGE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
