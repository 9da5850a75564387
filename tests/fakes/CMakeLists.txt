# fake_library(TARGET FOLDER NAME SOVERSION SOURCE...) builds FOLDER/libNAME.so.SOVERSION under build/tests/fakes, which
# tests put on LD_LIBRARY_PATH.
function(fake_library target folder name soversion)
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${soversion}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  add_dependencies(test_support ${target})
endfunction()

fake_library(fake_nvml . nvidia-ml 1 nvml.cpp)
target_compile_options(fake_nvml PRIVATE -O1) # the recorder's benchmark pays for its time
target_link_options(fake_nvml PRIVATE -Wl,-soname,libnvidia-ml.so.1) # for tests that load it by its path
fake_library(fake_old_nvml old nvidia-ml 1 nvml.cpp)
target_compile_definitions(fake_old_nvml PRIVATE FAKE_OLD_DRIVER)

fake_library(fake_cuda . cuda 1 cuda/driver.cpp)
fake_library(fake_cublas . cublas 13 cuda/blas.cpp)
# The driver is loaded first, and cuBLAS finds it under its name.
target_link_options(fake_cuda PRIVATE -Wl,-soname,libcuda.so.1)
# As an option, since CMake would turn the path into -lcuda and find a real driver or none.
target_link_options(fake_cublas PRIVATE -Wl,--no-as-needed $<TARGET_FILE:fake_cuda>)
add_dependencies(fake_cublas fake_cuda)

fake_library(fake_dcmi . ipmi-sim-dcmi 1 dcmi.cpp)

add_executable(cluster_rig cluster_rig.cpp)
target_link_libraries(cluster_rig PRIVATE gputriage_ingest gputriage_simulation)

add_executable(fake_modbus modbus_server.cpp)
target_link_libraries(fake_modbus PRIVATE PkgConfig::MODBUS)
