find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

# Test code is quicker to compile unoptimised; the modules under test keep their optimisation.
set(CMAKE_CXX_FLAGS_RELEASE "-O0")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
gputriage_compile_in_batches(test_support ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC gputriage_base GTest::gmock nlohmann_json::nlohmann_json)
set_source_files_properties(support/locations.cpp PROPERTIES COMPILE_DEFINITIONS
  "GPUTRIAGE_PROGRAM=\"${PROJECT_BINARY_DIR}/gputriage\";GPUTRIAGE_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

add_subdirectory(fakes)
add_subdirectory(fuzz)

# A folder named after a module becomes the program MODULE_test. Tests may use any module and run the built program.
file(GLOB modules RELATIVE ${PROJECT_SOURCE_DIR}/src CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*)
foreach(module IN LISTS modules)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${module}/*.cpp)
  if(sources)
    add_executable(${module}_test ${sources})
    gputriage_compile_in_batches(${module}_test ${sources})
    target_link_libraries(${module}_test PRIVATE gputriage_cli test_support GTest::gmock_main rapidcheck)
    add_dependencies(${module}_test gputriage)
    gtest_discover_tests(${module}_test TEST_PREFIX ${module}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
  endif()
endforeach()

find_path(CUDA_HEADERS cublas_v2.h PATHS /usr/local/cuda/include)
if(CUDA_HEADERS)
  target_include_directories(devices_test SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

target_link_libraries(devices_test PRIVATE PkgConfig::HTTPLIB) # for its mock servers
