find_package(nlohmann_json REQUIRED)
find_file(DYGRAPHS_SCRIPT dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED
          DOC "The dygraphs library (Debian: libjs-dygraphs)")

gputriage_module(report USES model LINKS nlohmann_json::nlohmann_json)

file(GLOB_RECURSE page_files CONFIGURE_DEPENDS page/*)
set(page_template ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
add_custom_command(
  OUTPUT ${page_template}
  COMMAND ${CMAKE_COMMAND} -DDYGRAPHS_SCRIPT=${DYGRAPHS_SCRIPT} -DOUTPUT=${page_template}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
  DEPENDS ${page_files} ${DYGRAPHS_SCRIPT}
  COMMENT "Embedding the report page"
  VERBATIM)
target_sources(gputriage_report PRIVATE ${page_template})
set_source_files_properties(${page_template} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
