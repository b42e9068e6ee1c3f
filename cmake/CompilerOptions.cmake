# Defines the target rondo_flags, which carries the compiler flags for all of Rondo's own code.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The program and the shared libraries link the same position-independent objects. With hidden visibility,
# functions are still called directly, so this does not slow the program down.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(rondo_flags INTERFACE)
set(flags
  -Wall -Wextra -Wshadow -Wconversion -Wnon-virtual-dtor
  -Wno-sign-conversion -Wno-missing-field-initializers
  $<$<BOOL:${RONDO_WERROR}>:-Werror>
  # The compiler needs these flags to vectorise plain loops. None of them changes a result.
  $<$<NOT:$<CONFIG:Debug>>:-O3> -fno-math-errno -fno-trapping-math -fopenmp-simd
  # These flags let the linker drop the functions that a shared library's interface never calls.
  -ffunction-sections -fdata-sections
  # Without this flag, g++ 12 fuses iterations of an outer loop, and no longer vectorises the inner loop.
  $<$<CXX_COMPILER_ID:GNU>:-fno-loop-unroll-and-jam>)

# One binary runs on every x86-64 processor, and chooses wider vector instructions at run time
# (core/vectorize.hpp). The explicit flag also overrides conda's -march=nocona, because the vectorised
# clones cannot inline functions that were compiled for that architecture.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND flags -march=x86-64 -mtune=generic)
else()
  # A char is unsigned on Arm by default. With this flag, text is compared alike on every processor.
  list(APPEND flags -fsigned-char)
endif()
# nvcc has flags of its own (Cuda.cmake).
target_compile_options(rondo_flags INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")

if(RONDO_SANITIZE)
  if(RONDO_SANITIZE STREQUAL "address")
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow)
    # These assertions catch what AddressSanitizer misses: an index that is past the size of a vector or a
    # span but inside allocated memory, and access to an empty optional.
    target_compile_definitions(rondo_flags INTERFACE _GLIBCXX_ASSERTIONS)
  elseif(RONDO_SANITIZE STREQUAL "thread")
    set(sanitizers -fsanitize=thread)
  else()
    message(FATAL_ERROR "RONDO_SANITIZE is address or thread, not ${RONDO_SANITIZE}")
  endif()
  target_compile_options(rondo_flags INTERFACE ${sanitizers} -O1 -g1 -fno-omit-frame-pointer
                         $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  target_link_options(rondo_flags INTERFACE ${sanitizers})
endif()
