find_package(CLI11 REQUIRED)

gputriage_module(cli USES views ingest collect demo live LINKS CLI11::CLI11)
set_source_files_properties(command_line.cpp reference/main.cpp PROPERTIES
                            COMPILE_DEFINITIONS GPUTRIAGE_VERSION="${PROJECT_VERSION}")

add_executable(gputriage main.cpp)
target_link_libraries(gputriage PRIVATE gputriage_cli)
set_target_properties(gputriage PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The manual pages and completion scripts come with the program, so that whatever built it can install it.
add_executable(write_reference reference/main.cpp)
target_link_libraries(write_reference PRIVATE gputriage_cli)
set(reference ${PROJECT_BINARY_DIR}/reference)
file(MAKE_DIRECTORY ${reference})
add_custom_command(OUTPUT ${reference}/man1/gputriage.1.gz ${reference}/gputriage.bash ${reference}/_gputriage
                   COMMAND write_reference
                   COMMAND gzip -9 --no-name --recursive man1
                   WORKING_DIRECTORY ${reference}
                   DEPENDS write_reference
                   COMMENT "Writing the manual pages and completion scripts")
add_custom_target(reference_files DEPENDS ${reference}/man1/gputriage.1.gz)
add_dependencies(gputriage reference_files)
