# Flags for all of Rondo's own code, as the target rondo_flags.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The program and the shared libraries link the same objects. Hidden symbols are called directly, as in
# a position-independent executable, so the program pays nothing for that.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(rondo_flags INTERFACE)
target_compile_options(rondo_flags INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wnon-virtual-dtor
  -Wno-sign-conversion -Wno-missing-field-initializers
  $<$<BOOL:${RONDO_WERROR}>:-Werror>
  # Plain loops vectorise only with these. None of them changes a result.
  $<$<NOT:$<CONFIG:Debug>>:-O3> -fno-math-errno -fno-trapping-math -fopenmp-simd
  # A shared library keeps only the functions that its interface reaches.
  -ffunction-sections -fdata-sections
  # g++ 12 would fuse the rows of a nested loop, and lose the vectors of the inner one.
  $<$<CXX_COMPILER_ID:GNU>:-fno-loop-unroll-and-jam>)

# One binary for every x86-64 processor; wider vectors are chosen at run time (core/vectorize.hpp).
# Saying so also overrides conda's -march=nocona, whose functions those clones could not inline.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(rondo_flags INTERFACE -march=x86-64 -mtune=generic)
endif()

if(RONDO_SANITIZE)
  if(RONDO_SANITIZE STREQUAL "address")
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow)
    # Bounds inside a vector's capacity, a span or an optional.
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
