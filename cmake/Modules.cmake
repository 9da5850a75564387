# gputriage_module(NAME [USES module...] [LINKS library...])
#
# Makes the calling folder a library. Each module is reached through an include folder that holds only a link to it,
# so including a module that is not listed under USES fails to compile.
function(gputriage_module name)
  cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(include_root ${PROJECT_BINARY_DIR}/modules/${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  get_filename_component(parent ${include_root}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${folder} SYMBOLIC)

  add_library(gputriage_${name} STATIC ${sources})
  gputriage_compile_in_batches(gputriage_${name} ${sources})
  target_include_directories(gputriage_${name} PUBLIC ${include_root})
  list(TRANSFORM ARG_USES PREPEND gputriage_)
  target_link_libraries(gputriage_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LINKS})
endfunction()
