# Defines the target rondo_arrow, for Apache Arrow's Parquet library. Conda-forge has that library, and
# Debian does not. Without one on the system, it comes from Apache's own pyarrow wheel, which holds the C++
# headers and libraries. pip fetches the wheel, so that the user's package index and proxy apply.
#
# RONDO_ARROW_LIBRARIES and RONDO_ARROW_LICENCES list the files of the wheel that must be installed.

add_library(rondo_arrow INTERFACE)
find_package(Parquet CONFIG QUIET)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 21)
  target_link_libraries(rondo_arrow INTERFACE Parquet::parquet_shared)
  return()
endif()

set(arrow_version 27.0.0)
set(arrow_soversion 2700)
set(arrow_sha256_x86_64 0502f77ea3847a587be5733d53be2e6ddc5ebebea47e75bd0803b62fc2c0df94)
set(arrow_sha256_aarch64 f31c4913cc787c483612727d6464d8925271902d5d54f508f05f04cb30d0b4a4)
set(RONDO_ARROW_DIR ${PROJECT_BINARY_DIR}/arrow CACHE PATH
    "Where Arrow's wheel is unpacked. Several build folders may share it")
set(arrow_root ${RONDO_ARROW_DIR}/${arrow_version})

function(rondo_has_pip result candidate)
  execute_process(COMMAND ${candidate} -c "import pip" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Rondo uses none of the wheel's Python code, so the same wheel serves whichever Python runs pip.
function(rondo_fetch_arrow)
  set(platform manylinux_2_28_${CMAKE_SYSTEM_PROCESSOR})
  set(partial ${arrow_root}.partial)
  set(wheel ${partial}/pyarrow-${arrow_version}-cp311-cp311-${platform}.whl)
  find_program(RONDO_PIP_PYTHON python3 VALIDATOR rondo_has_pip)
  message(STATUS "Fetching Apache Arrow ${arrow_version} with pip")
  file(REMOVE_RECURSE ${partial})
  execute_process(COMMAND ${RONDO_PIP_PYTHON} -m pip download --quiet --no-deps --only-binary :all:
                          --python-version 3.11 --platform ${platform} --dest ${partial}
                          pyarrow==${arrow_version})
  if(NOT EXISTS ${wheel})
    message(FATAL_ERROR "Rondo needs Apache Arrow, and `python3 -m pip` could not fetch "
                        "pyarrow ${arrow_version}. docs/install.md says how to build offline.")
  endif()
  file(SHA256 ${wheel} sha256)
  if(NOT sha256 STREQUAL "${arrow_sha256_${CMAKE_SYSTEM_PROCESSOR}}")
    message(FATAL_ERROR "${wheel} is not the file that Apache published: its SHA-256 is ${sha256}")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${partial} PATTERNS pyarrow/include
       pyarrow/libarrow.so.* pyarrow/libparquet.so.* pyarrow-${arrow_version}.dist-info/licenses)
  file(REMOVE ${wheel})
  file(RENAME ${partial} ${arrow_root})
endfunction()

if(NOT EXISTS ${arrow_root})
  rondo_fetch_arrow()
endif()
set(RONDO_ARROW_LIBRARIES ${arrow_root}/pyarrow/libparquet.so.${arrow_soversion}
                          ${arrow_root}/pyarrow/libarrow.so.${arrow_soversion})
set(RONDO_ARROW_LICENCES ${arrow_root}/pyarrow-${arrow_version}.dist-info/licenses/LICENSE.txt
                         ${arrow_root}/pyarrow-${arrow_version}.dist-info/licenses/NOTICE.txt)
target_include_directories(rondo_arrow SYSTEM INTERFACE ${arrow_root}/pyarrow/include)
target_link_libraries(rondo_arrow INTERFACE ${RONDO_ARROW_LIBRARIES})
