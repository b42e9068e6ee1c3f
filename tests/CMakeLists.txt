# local_tests cover the modules below MPI, and mpi_tests the rest, on several rank counts. The Python
# tests use the program as a user does: those in cli/ on this machine, those in installed/ outside the
# checkout, and those in cluster/ with faults, on several hosts, under Slurm and over UCX. Those in python/
# use the Python package. The suites with cuda in their names run the CUDA back end on the host launcher.

find_package(Catch2 REQUIRED)

function(rondo_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MAIN" "MODULES")
  add_executable(${name} ${arg_MAIN})
  foreach(module IN LISTS arg_MODULES)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${module}/*.cpp)
    if(module STREQUAL nn)
      list(FILTER sources EXCLUDE REGEX /objectives/)  # They need ranks.
    endif()
    target_sources(${name} PRIVATE ${sources})
    string(REPLACE / _ library ${module})
    target_link_libraries(${name} PRIVATE rondo::${library})
  endforeach()
  target_link_libraries(${name} PRIVATE rondo_flags Catch2::Catch2)
  add_dependencies(${name} parquet_module)
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE RONDO_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
endfunction()

rondo_test_program(local_tests MAIN support/local_main.cpp
                   MODULES core io kernels nn table ctr/model scorer)
rondo_test_program(mpi_tests MAIN support/mpi_main.cpp
                   MODULES comm nn/objectives store sync train ctr/data ctr/train gnn/graph gnn/sample gnn/train)
target_link_libraries(local_tests PRIVATE rondo::ctr_data)  # For its synthetic log.
# These few tests are for a cross build, where all others would take long to compile and to emulate.
rondo_test_program(kernel_tests MAIN support/local_main.cpp MODULES kernels nn)
target_compile_definitions(kernel_tests PRIVATE TEST_THINNING=11)
target_compile_options(kernel_tests PRIVATE -O1)
set_property(TARGET kernel_tests PROPERTY EXCLUDE_FROM_ALL ON)
rondo_test_program(all_reduce_tests MAIN support/host_program_main.cpp MODULES all_reduce)

# The tests compare the scorer with `infer` and ONNX Runtime through its example program.
add_executable(score_example ${PROJECT_SOURCE_DIR}/examples/score/main.cpp)
target_link_libraries(score_example PRIVATE rondo_flags rondo::scorer Threads::Threads)

# Each C++ example in docs/extending.md becomes a header, and docs/extending_test.cpp runs them all.
set(guide ${PROJECT_SOURCE_DIR}/docs/extending.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(READ ${guide} rest)
set(includes "")
while(rest MATCHES "```cpp\n(// src/[a-z_/]+/([a-z_]+\\.hpp)\n[^`]*)```(.*)")
  set(rest "${CMAKE_MATCH_3}")
  string(APPEND includes "#include \"${CMAKE_MATCH_2}\"\n")
  file(GENERATE OUTPUT examples/${CMAKE_MATCH_2} CONTENT "${CMAKE_MATCH_1}")
endwhile()
file(GENERATE OUTPUT examples/guide_examples.hpp CONTENT "${includes}")
add_executable(extending_tests support/local_main.cpp docs/extending_test.cpp)
target_link_libraries(extending_tests PRIVATE rondo_flags Catch2::Catch2 rondo::ctr_train rondo::gnn_train)
target_include_directories(extending_tests PRIVATE . ${CMAKE_CURRENT_BINARY_DIR}/examples)

# Suites may run side by side. So their threads sleep when idle, and each has its own folder for Open MPI,
# whose jobs would otherwise race to make and remove the same one.
function(rondo_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/mpi/${name})
  file(MAKE_DIRECTORY ${folder})
  set_property(TEST ${name} PROPERTY TIMEOUT 1200)
  set_property(TEST ${name} PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive
    OMPI_MCA_orte_tmpdir_base=${folder} OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    TEST_RONDO=$<TARGET_FILE:rondo> TEST_MPIRUN=${MPIEXEC_EXECUTABLE} TEST_SANITIZER=${RONDO_SANITIZE})
endfunction()

add_subdirectory(fuzz)
rondo_test(local local_tests)
rondo_test(extending extending_tests)
foreach(isa SSE41 AVX2)
  rondo_test(local_${isa} local_tests "[kernels],[nn]")
  set_property(TEST local_${isa} APPEND PROPERTY ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()

set(mpirun ${MPIEXEC_EXECUTABLE} --oversubscribe --bind-to none)
foreach(ranks 1 2 3 5)
  rondo_test(mpi_${ranks} ${mpirun} -n ${ranks} $<TARGET_FILE:mpi_tests> --order decl)
endforeach()
rondo_test(all_reduce ${mpirun} -n 3 $<TARGET_FILE:all_reduce_tests> --order decl)

# The first python3 on the path may not be the one that the system's packages are for.
function(has_test_packages result candidate)
  execute_process(COMMAND ${candidate} -c "import h5py, pytest" RESULT_VARIABLE status
                  OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(RONDO_TEST_PYTHON python3 VALIDATOR has_test_packages)
if(NOT RONDO_TEST_PYTHON)
  message(WARNING "No python3 has pytest and h5py, so the Python tests will fail")
endif()
function(rondo_python_test name path)
  rondo_test(${name} ${RONDO_TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider
             ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  # scripts/test.sh installs pyarrow into this folder.
  set_property(TEST ${name} PROPERTY ENVIRONMENT_MODIFICATION
               PYTHONPATH=path_list_append:${CMAKE_CURRENT_BINARY_DIR}/python)
  # A suite counts as skipped only if all of its tests were.
  set_property(TEST ${name} PROPERTY SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endfunction()

# These are long and mostly wait, so they start first.
foreach(name slurm hosts faults ucx)
  rondo_python_test(${name} cluster/test_${name}.py)
  set_property(TEST ${name} PROPERTY COST 1000)
endforeach()
set_property(TEST ucx APPEND PROPERTY ENVIRONMENT TEST_MPI_TESTS=$<TARGET_FILE:mpi_tests>)
file(GLOB cli_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cli/test_*.py)
foreach(file IN LISTS cli_files)
  string(REGEX REPLACE "cli/test_(.*)\\.py" "cli_\\1" name ${file})
  rondo_python_test(${name} ${file})
endforeach()
rondo_python_test(installed installed)

# The Python package's tests run in an environment that scripts/test.sh makes.
if(TARGET python)
  file(GLOB package_tests CONFIGURE_DEPENDS python/test_*.py)
  foreach(file IN LISTS package_tests)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "python_\\1" name ${file})
    rondo_test(${name} ${PROJECT_BINARY_DIR}/venv/bin/python -B -m pytest -q -rs -p no:cacheprovider ${file})
    # Without SCIPY_ARRAY_API, scikit-learn skips one of its checks.
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/package
                 SCIPY_ARRAY_API=1 PYTHONDONTWRITEBYTECODE=1)
  endforeach()
endif()

if(RONDO_HAS_CUDA)
  add_subdirectory(host_launcher)
  # LD_LIBRARY_PATH swaps the host launcher in. It comes before a RUNPATH, but not before conda's RPATH.
  set_property(TARGET rondo local_tests mpi_tests APPEND PROPERTY LINK_OPTIONS LINKER:--enable-new-dtags)
  rondo_test(cuda_kernels local_tests "[device]")
  rondo_test(cuda_mpi_1 ${mpirun} -n 1 $<TARGET_FILE:mpi_tests> "[device]" --order decl)
  rondo_test(cuda_mpi_3 ${mpirun} -n 3 $<TARGET_FILE:mpi_tests> "[device]" --order decl)
  rondo_test(cuda_nccl_3 ${mpirun} -n 3 $<TARGET_FILE:mpi_tests> "[device]" --order decl)
  set_property(TEST cuda_nccl_3 APPEND PROPERTY ENVIRONMENT HOST_LAUNCHER_GPUS=3)
  set(suites cuda_kernels cuda_mpi_1 cuda_mpi_3 cuda_nccl_3)
  foreach(name clicks graphs errors planted)
    rondo_python_test(cuda_${name} cuda/test_${name}.py)
    list(APPEND suites cuda_${name})
  endforeach()
  set_property(TEST ${suites} APPEND PROPERTY ENVIRONMENT TEST_DEVICE=cuda TEST_HOST_LAUNCHER=1
               TEST_COMPILER=${CMAKE_CXX_COMPILER_ID} TEST_NCCL=$<BOOL:${RONDO_HAS_NCCL}>)
  set_property(TEST ${suites} APPEND PROPERTY ENVIRONMENT_MODIFICATION
               LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:host_launcher>)
endif()

# These tell a slow or silent rank from the others, which takes a machine that is otherwise idle.
set_property(TEST cli_scaling cli_stopping PROPERTY RUN_SERIAL ON)
