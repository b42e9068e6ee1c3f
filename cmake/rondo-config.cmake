# find_package(rondo [COMPONENTS scorer all_reduce]) defines rondo::scorer and rondo::all_reduce. Only
# rondo::all_reduce needs MPI. If no component is named and MPI is missing, rondo::all_reduce is left out.

set(_rondo_components ${rondo_FIND_COMPONENTS})
if(NOT _rondo_components)
  set(_rondo_components scorer all_reduce)
endif()

foreach(_rondo_component IN LISTS _rondo_components)
  set(_rondo_targets ${CMAKE_CURRENT_LIST_DIR}/rondo-${_rondo_component}-targets.cmake)
  if(_rondo_component STREQUAL "all_reduce" AND NOT TARGET MPI::MPI_CXX)
    find_package(MPI 3.1 QUIET COMPONENTS CXX)
  endif()

  set(rondo_${_rondo_component}_FOUND FALSE)
  if(NOT EXISTS ${_rondo_targets})
    set(_rondo_obstacle "Rondo has no component ${_rondo_component}; it has scorer and all_reduce")
  elseif(_rondo_component STREQUAL "all_reduce" AND NOT TARGET MPI::MPI_CXX)
    set(_rondo_obstacle "rondo::all_reduce needs MPI, which was not found")
  else()
    include(${_rondo_targets})
    set(rondo_${_rondo_component}_FOUND TRUE)
  endif()

  if(rondo_FIND_REQUIRED_${_rondo_component} AND NOT rondo_${_rondo_component}_FOUND)
    set(rondo_FOUND FALSE)
    set(rondo_NOT_FOUND_MESSAGE ${_rondo_obstacle})
  endif()
endforeach()

unset(_rondo_components)
unset(_rondo_targets)
unset(_rondo_obstacle)
