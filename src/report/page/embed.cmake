# Fills page.html with the styles and scripts, and writes it to OUTPUT as a C++ string.
cmake_minimum_required(VERSION 3.25)

function(read_all result)
  set(all "")
  foreach(path IN LISTS ARGN)
    file(READ ${path} text)
    string(APPEND all "${text}")
  endforeach()
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

# A Content-Security-Policy names a script by its SHA-256 in base64; CMake gives it in hexadecimal.
function(script_hash result script)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${script}")
  set(base64 "")
  foreach(offset RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${offset} 3 twelve_bits)
    foreach(shift 6 0)
      math(EXPR digit "(0x${twelve_bits} >> ${shift}) & 63")
      string(SUBSTRING ${alphabet} ${digit} 1 letter)
      string(APPEND base64 ${letter})
    endforeach()
  endforeach()
  string(SUBSTRING ${base64} 0 43 base64)
  set(${result} "'sha256-${base64}='" PARENT_SCOPE)
endfunction()

set(here ${CMAKE_CURRENT_LIST_DIR})
file(GLOB_RECURSE styles ${here}/*.css)
read_all(STYLE ${styles})

# The modules become one, so their top-level names must differ. main.js goes last: it alone runs code on loading.
file(GLOB_RECURSE scripts ${here}/*.js)
list(REMOVE_ITEM scripts ${here}/main.js)
read_all(SCRIPT ${scripts} ${here}/main.js)
string(REGEX REPLACE "\nimport [^\n]*" "" SCRIPT "${SCRIPT}")
string(REPLACE "\nexport " "\n" SCRIPT "${SCRIPT}")
script_hash(SCRIPT_HASH "${SCRIPT}")

read_all(DYGRAPHS_LICENCE ${here}/dygraphs-licence.txt)
read_all(DYGRAPHS ${DYGRAPHS_SCRIPT})
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" DYGRAPHS "${DYGRAPHS}")
script_hash(DYGRAPHS_HASH "${DYGRAPHS}")

read_all(page ${here}/page.html)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "#include \"report/html/page_template.h\"

std::string_view gputriage::report::html::PageTemplate() { return R\"gputriage(${page})gputriage\"; }
")
