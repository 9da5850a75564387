find_package(CLI11 REQUIRED)

gputriage_module(cli USES views ingest demo live LINKS CLI11::CLI11)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS GPUTRIAGE_VERSION="${PROJECT_VERSION}")

add_executable(gputriage main.cpp)
target_link_libraries(gputriage PRIVATE gputriage_cli)
set_target_properties(gputriage PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
