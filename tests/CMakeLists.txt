# local_tests cover the modules below MPI, and mpi_tests the rest, on several rank counts. The Python
# tests use the program as a user does: those in cli/ on this machine, those in cluster/ with faults, on
# several hosts and under Slurm.

find_package(Catch2 REQUIRED)

function(rondo_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MAIN" "MODULES")
  add_executable(${name} ${arg_MAIN})
  foreach(module IN LISTS arg_MODULES)
    file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cpp)
    target_sources(${name} PRIVATE ${sources})
    target_link_libraries(${name} PRIVATE rondo::${module})
  endforeach()
  target_link_libraries(${name} PRIVATE rondo_options Catch2::Catch2)
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE RONDO_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
endfunction()

rondo_test_program(local_tests MAIN support/local_main.cpp MODULES core io kernels nn clicks)
rondo_test_program(mpi_tests MAIN support/mpi_main.cpp MODULES comm store sync train ctr graph gnn)

add_test(NAME local COMMAND local_tests)
foreach(isa SSE41 AVX2)
  add_test(NAME local_${isa} COMMAND local_tests "[kernels],[nn]")
  set_tests_properties(local_${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()

set(launch_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
foreach(ranks 1 2 3 5)
  add_test(NAME mpi_${ranks} COMMAND ${MPIEXEC_EXECUTABLE} --oversubscribe --bind-to none -n ${ranks}
                                     $<TARGET_FILE:mpi_tests> --order decl)
  set_tests_properties(mpi_${ranks} PROPERTIES TIMEOUT 600 ENVIRONMENT "${launch_environment}")
endforeach()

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
  add_test(NAME ${name} COMMAND ${RONDO_TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider
                                ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "  # All of them, that is.
    ENVIRONMENT "${launch_environment};TEST_RONDO=$<TARGET_FILE:rondo>;TEST_MPIRUN=${MPIEXEC_EXECUTABLE}")
endfunction()
rondo_python_test(cli cli)
rondo_python_test(faults cluster/test_faults.py)
rondo_python_test(hosts cluster/test_hosts.py)
rondo_python_test(slurm cluster/test_slurm.py)
