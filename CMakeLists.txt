cmake_minimum_required(VERSION 3.25)
project(rondo VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Trains click models and graph neural networks on clusters")

option(RONDO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RONDO_WERROR "Treat compiler warnings as errors" OFF)
set(RONDO_SANITIZE "" CACHE STRING "Build with sanitizers: address (which includes UBSan) or thread")
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Most of the compiler's time goes to headers, so it reads several sources at once. Pass
# -DCMAKE_UNITY_BUILD=OFF for quicker rebuilds after an edit.
if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

include(cmake/CompilerOptions.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Arrow.cmake)
include(cmake/Cuda.cmake)
include(cmake/InstalledLibrary.cmake)

# Programs in the build folder find the Parquet module and the CUDA back end by this search path.
list(APPEND CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/modules)

# Builds the sources below src/FOLDER as one static library. The module ctr/data is the target
# rondo::ctr_data. A module may use the libraries that it lists as PUBLIC, and whatever those may use.
function(rondo_module folder)
  string(REPLACE / _ name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
  # These two folders are modules of their own.
  list(FILTER sources EXCLUDE REGEX "/src/${folder}/(objectives|cuda)/")
  add_library(rondo_${name} STATIC ${sources})
  add_library(rondo::${name} ALIAS rondo_${name})
  target_include_directories(rondo_${name} PUBLIC src)
  target_link_libraries(rondo_${name} PRIVATE rondo_flags ${ARGN})
endfunction()

rondo_module(core PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX PkgConfig::xxhash Threads::Threads)
rondo_module(io PUBLIC rondo::core nlohmann_json::nlohmann_json
             PRIVATE HDF5::HDF5 LibArchive::LibArchive ZLIB::ZLIB BZip2::BZip2 LibLZMA::LibLZMA
                     PkgConfig::zstd PkgConfig::lz4 PkgConfig::uring Threads::Threads)
rondo_module(comm PUBLIC rondo::core PRIVATE MPI::MPI_CXX Threads::Threads)
rondo_module(net PUBLIC rondo::io PRIVATE OpenSSL::SSL)
rondo_module(options PUBLIC rondo::io rondo::comm PRIVATE tomlplusplus::tomlplusplus)
rondo_module(kernels PUBLIC rondo::core PRIVATE rondo_onednn Eigen3::Eigen ${CMAKE_DL_LIBS})
rondo_module(nn PUBLIC rondo::kernels rondo::io)
rondo_module(nn/objectives PUBLIC rondo::kernels rondo::io rondo::comm)
rondo_module(store PUBLIC rondo::comm rondo::io rondo::kernels)
rondo_module(sync PUBLIC rondo::nn rondo::store rondo::net PRIVATE Threads::Threads)
rondo_module(train PUBLIC rondo::sync rondo::nn_objectives rondo::options)
rondo_module(table PUBLIC rondo::io PRIVATE tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
rondo_module(ctr/data PUBLIC rondo::table rondo::options)
rondo_module(ctr/model PUBLIC rondo::table rondo::nn rondo::nn_objectives
             PRIVATE rondo_onnx tomlplusplus::tomlplusplus)
rondo_module(ctr/train PUBLIC rondo::ctr_data rondo::ctr_model rondo::train)
rondo_module(gnn/graph PUBLIC rondo::table rondo::options PRIVATE PkgConfig::yaml_cpp rondo_metis)
rondo_module(gnn/analyze PUBLIC rondo::gnn_graph)
rondo_module(gnn/sample PUBLIC rondo::gnn_graph)
rondo_module(gnn/model PUBLIC rondo::gnn_sample rondo::nn)
rondo_module(gnn/storage PUBLIC rondo::gnn_model rondo::store)
rondo_module(gnn/train PUBLIC rondo::gnn_storage rondo::train)
rondo_module(report PUBLIC rondo::io)
rondo_module(bench PUBLIC rondo::train)
rondo_module(commands PUBLIC rondo::ctr_train rondo::gnn_train rondo::gnn_analyze rondo::bench rondo::report)

# Unoptimised kernels would make a debug build too slow to use, and would test no vectorised loop.
target_compile_options(rondo_kernels PRIVATE $<$<CONFIG:Debug>:-O3>)

# The program carries the built-in models that are network files.
foreach(model finalmlp dcnv3)
  file(READ configs/networks/${model}.toml ${model}_file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS configs/networks/${model}.toml)
endforeach()
configure_file(src/ctr/model/builtin_networks.hpp.in generated/ctr/model/builtin_networks.hpp @ONLY)
target_include_directories(rondo_ctr_model PRIVATE ${PROJECT_BINARY_DIR}/generated)

# This library is loaded at run time. It takes only the header of its interface from `table`.
add_library(parquet_module MODULE src/parquet_module/module.cpp)
target_link_libraries(parquet_module PRIVATE rondo_flags rondo_arrow rondo::table)
target_link_options(parquet_module PRIVATE LINKER:--as-needed)
set_target_properties(parquet_module PROPERTIES OUTPUT_NAME rondo_parquet
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules)

if(RONDO_HAS_CUDA)
  rondo_cuda_module(kernels/cuda rondo::kernels)
endif()

# These modules keep an object for each source, unless the caller has chosen a batch size. The kernels' speed
# depends on inlining, which g++ limits in a large file. From the others, an installed library must take only
# the objects that it needs, or it would depend on OpenMP, MPI or ONNX.
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set_property(TARGET rondo_kernels rondo_core rondo_comm rondo_nn_objectives rondo_ctr_model
               PROPERTY UNITY_BUILD OFF)
endif()

rondo_installed_library(all_reduce PUBLIC MPI::MPI_CXX PRIVATE rondo::comm)
rondo_installed_library(scorer PRIVATE rondo::ctr_model)

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/*.[ch]pp src/*.cu src/*.cuh include/*.hpp)
add_custom_command(OUTPUT version.cpp DEPENDS ${all_sources} cmake/WriteVersion.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=version.cpp -P ${PROJECT_SOURCE_DIR}/cmake/WriteVersion.cmake)
target_sources(rondo_core PRIVATE ${PROJECT_BINARY_DIR}/version.cpp)
set_property(SOURCE ${PROJECT_BINARY_DIR}/version.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(rondo ${cli_sources})
target_link_libraries(rondo PRIVATE rondo_flags rondo::commands CLI11::CLI11)
add_dependencies(rondo parquet_module)

# The Python package loads this library.
file(GLOB binding_sources CONFIGURE_DEPENDS src/binding/*.cpp)
add_library(binding MODULE ${binding_sources})
target_link_libraries(binding PRIVATE rondo_flags rondo::commands)

add_executable(score_latency EXCLUDE_FROM_ALL benchmarks/score_latency.cpp)
target_link_libraries(score_latency PRIVATE rondo_flags rondo::scorer)
add_executable(order_cost EXCLUDE_FROM_ALL benchmarks/order_cost.cpp)
target_link_libraries(order_cost PRIVATE rondo_flags rondo::ctr_data)

include(cmake/Install.cmake)
include(cmake/Python.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
endif()

if(RONDO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
