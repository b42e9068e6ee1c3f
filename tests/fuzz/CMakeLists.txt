# Every build replays the seeds through the fuzz targets. Clang's build with AddressSanitizer also has
# the program that scripts/fuzz.sh runs.

add_library(fuzz_targets OBJECT targets.cpp parsers.cpp messages.cpp stored_files.cpp)
target_link_libraries(fuzz_targets PUBLIC rondo_flags rondo::ctr_train rondo::gnn_train rondo::report)
target_include_directories(fuzz_targets PUBLIC ..)
target_compile_definitions(fuzz_targets PUBLIC RONDO_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures"
                                               RONDO_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
# They only call the code under test, so they are compiled for a quick build.
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD ON)
add_library(fuzz_unoptimized INTERFACE)
target_compile_options(fuzz_unoptimized INTERFACE -O0)
target_link_libraries(fuzz_targets PRIVATE fuzz_unoptimized)

add_executable(fuzz_replay replay.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)
rondo_test(fuzz_seeds fuzz_replay)

if(RONDO_SANITIZE STREQUAL "address" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # The modules whose coverage guides the search.
  foreach(module io comm table ctr_model gnn_graph report sync)
    target_compile_options(rondo_${module} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
