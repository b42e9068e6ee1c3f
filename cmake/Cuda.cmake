# Decides whether the CUDA back end is built, and defines how. It needs CUDA 12 or later, and uses NCCL if it
# finds that. Nothing else depends on it, since the program loads it at run time (kernels/gpu.cpp).

set(RONDO_CUDA AUTO CACHE STRING "Whether to build the CUDA back end: ON, OFF, or AUTO for if CUDA is found")
set(RONDO_HAS_CUDA OFF CACHE INTERNAL "")
if(RONDO_CUDA)
  # Each run searches again, since clusters load and unload their CUDA.
  if(NOT EXISTS "${CMAKE_CUDA_COMPILER}")
    unset(CMAKE_CUDA_COMPILER CACHE)
  endif()
  find_package(CUDAToolkit 12.0 QUIET)
  if(CUDAToolkit_FOUND AND TARGET CUDA::cublas AND EXISTS "${CUDAToolkit_NVCC_EXECUTABLE}")
    if(NOT DEFINED ENV{CUDACXX})
      set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
    endif()
    include(CheckLanguage)
    check_language(CUDA)
    if(CMAKE_CUDA_COMPILER)
      set(RONDO_HAS_CUDA ON CACHE INTERNAL "")
    endif()
  endif()
endif()
if(NOT RONDO_HAS_CUDA)
  set(advice "The CUDA back end needs CUDA 12 or later with cuBLAS, a C++ compiler that its nvcc accepts, \
that nvcc on the PATH, and RONDO_CUDA not OFF.")
  if(RONDO_CUDA AND NOT RONDO_CUDA STREQUAL AUTO)
    message(FATAL_ERROR ${advice})
  endif()
  add_custom_target(cuda COMMAND ${CMAKE_COMMAND} -E echo ${advice} COMMAND ${CMAKE_COMMAND} -E false VERBATIM)
  return()
endif()

# The code for sm_80 also runs on sm_86 and sm_89, and the driver compiles that for sm_90 for newer GPUs.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs to compile for")
endif()
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's CMake does not know this flag.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT}/include ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${NCCL_ROOT}/lib ${CUDAToolkit_LIBRARY_DIR})

file(GLOB RONDO_CUDA_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/cuda/*.cpp
     ${PROJECT_SOURCE_DIR}/src/kernels/cuda/*.cu)
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  set(RONDO_HAS_NCCL ON)
  list(FILTER RONDO_CUDA_SOURCES EXCLUDE REGEX /no_nccl.cpp$)
else()
  set(RONDO_HAS_NCCL OFF)
  list(FILTER RONDO_CUDA_SOURCES EXCLUDE REGEX /nccl.cpp$)
  message(STATUS "NCCL was not found, so GPUs will exchange through the hosts; -DNCCL_ROOT says where it is")
endif()

# Builds the back end's sources as FOLDER/librondo_cuda.so. The caller links CUDA's libraries, or stand-ins.
function(rondo_cuda_library name folder)
  add_library(${name} MODULE ${RONDO_CUDA_SOURCES} ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}
                             $<$<BOOL:${RONDO_HAS_NCCL}>:${NCCL_INCLUDE_DIR}>)
  target_link_libraries(${name} PRIVATE rondo_flags)
  target_link_options(${name} PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME rondo_cuda LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

# Builds the real back end from src/FOLDER. The arguments are as for rondo_module.
function(rondo_cuda_module folder)
  rondo_cuda_library(cuda ${PROJECT_BINARY_DIR}/modules)
  target_link_libraries(cuda PRIVATE CUDA::cublas $<$<BOOL:${RONDO_HAS_NCCL}>:${NCCL_LIBRARY}> ${ARGN})
  target_link_options(cuda PRIVATE LINKER:--no-undefined)
  # The program accepts only a back end from the same sources. Sanitizers check the host launcher instead.
  add_dependencies(cuda rondo)
  set_target_properties(cuda PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden UNITY_BUILD OFF
                        EXCLUDE_FROM_ALL $<BOOL:${RONDO_SANITIZE}>)
  # Kernels are lambdas, and call the standard library's constexpr functions. They flush denormal numbers
  # to zero, as the CPU's do.
  target_compile_options(cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr;\
--ftz=true;-Xcompiler=-Wall,-Wextra;$<$<BOOL:${RONDO_WERROR}>:--Werror=all-warnings>>")
endfunction()
