# Finds every library that Rondo uses but Apache Arrow, which Arrow.cmake finds. Debian and conda-forge provide all of them.

set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's C++ bindings")
find_package(MPI 3.1 REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)
find_package(BZip2 REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd>=1.4)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4>=1.8)
pkg_check_modules(uring REQUIRED IMPORTED_TARGET liburing>=2.0)
pkg_check_modules(yaml_cpp REQUIRED IMPORTED_TARGET yaml-cpp>=0.7)

# oneDNN is not found with find_package, because Debian's CMake configuration for it requires the OpenCL
# headers, which Rondo does not use.
find_path(ONEDNN_INCLUDE_DIR dnnl.hpp REQUIRED)
find_library(ONEDNN_LIBRARY dnnl REQUIRED)
add_library(rondo_onednn INTERFACE)
target_include_directories(rondo_onednn SYSTEM INTERFACE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(rondo_onednn INTERFACE ${ONEDNN_LIBRARY})

# METIS comes without a configuration for CMake or pkg-config.
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)
add_library(rondo_metis INTERFACE)
target_include_directories(rondo_metis SYSTEM INTERFACE ${METIS_INCLUDE_DIR})
target_link_libraries(rondo_metis INTERFACE ${METIS_LIBRARY})

# Rondo uses only ONNX's protobuf message classes. Debian 12 has no CMake configuration for protobuf.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)
find_library(ONNX_LIBRARY NAMES onnx_proto onnx REQUIRED)
add_library(rondo_onnx INTERFACE)
target_include_directories(rondo_onnx SYSTEM INTERFACE ${ONNX_INCLUDE_DIR})
target_compile_definitions(rondo_onnx INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(rondo_onnx INTERFACE ${ONNX_LIBRARY} protobuf::libprotobuf)
