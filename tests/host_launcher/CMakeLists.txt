# Builds the CUDA back end's own sources with the host's compiler, on the stand-ins in this folder
# (include/host_launcher.hpp). The result has the real library's name, in a folder of its own.

set(stand_ins cublas.cpp devices.cpp memory.cpp streams.cpp)
if(RONDO_HAS_NCCL)
  list(APPEND stand_ins nccl.cpp)
endif()
rondo_cuda_library(host_launcher ${CMAKE_CURRENT_BINARY_DIR} ${stand_ins})
set_source_files_properties(${RONDO_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)
set_target_properties(host_launcher PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(host_launcher PRIVATE include)
target_link_libraries(host_launcher PRIVATE rondo::kernels MPI::MPI_CXX)
