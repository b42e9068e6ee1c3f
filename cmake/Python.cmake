# Defines the target `python`, which lays out the Python package in the folder `package` of the build,
# and the component `python`, which is what a wheel holds.
#
#     rondo/*.py          the files of python/rondo, and _flags.py, which is generated
#     rondo/bin/rondo     the program
#     rondo/lib/          the library that the package loads, and the modules that those two load

set(binding_map ${PROJECT_SOURCE_DIR}/cmake/binding.map)
target_link_options(binding PRIVATE LINKER:--version-script=${binding_map},--gc-sections,--as-needed)
set_target_properties(binding PROPERTIES OUTPUT_NAME rondo_binding LINK_DEPENDS ${binding_map}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules
                      INSTALL_RPATH $ORIGIN/rondo INSTALL_RPATH_USE_LINK_PATH ON)

# Python cannot load a library that was built with sanitizers, or for another processor.
if(RONDO_SANITIZE OR CMAKE_CROSSCOMPILING)
  set_property(TARGET binding PROPERTY EXCLUDE_FROM_ALL ON)
  return()
endif()

# In the build folder, the package consists of links, so that an edit needs no build.
set(package ${PROJECT_BINARY_DIR}/package/rondo)
file(GLOB package_files CONFIGURE_DEPENDS python/rondo/*.py python/rondo/py.typed)
file(GLOB earlier_links ${package}/*.py)
list(REMOVE_ITEM earlier_links ${package}/_flags.py)
file(REMOVE ${earlier_links} ${package}/py.typed)
file(MAKE_DIRECTORY ${package}/bin)
foreach(file IN LISTS package_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/rondo ${package}/bin/rondo SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/modules ${package}/lib SYMBOLIC)

find_package(Python 3.9 REQUIRED COMPONENTS Interpreter)
set(generator ${PROJECT_SOURCE_DIR}/python/write_flags.py)
add_custom_command(OUTPUT ${package}/_flags.py DEPENDS binding ${generator} VERBATIM
  COMMAND Python::Interpreter ${generator} $<TARGET_FILE:binding> ${package}/_flags.py)
add_custom_target(python ALL DEPENDS ${package}/_flags.py)
add_dependencies(python rondo)

# The program finds its modules in ../lib/rondo, as it does in any installation.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
set(wheel_modules rondo/lib/rondo)
install(FILES ${package_files} ${package}/_flags.py DESTINATION rondo ${in_wheel})
install(TARGETS rondo DESTINATION rondo/bin ${in_wheel})
install(TARGETS binding DESTINATION rondo/lib ${in_wheel})
install(TARGETS parquet_module DESTINATION ${wheel_modules} ${in_wheel})
install(FILES ${RONDO_ARROW_LIBRARIES} DESTINATION ${wheel_modules} ${in_wheel})
install(FILES ${RONDO_ARROW_LICENCES} DESTINATION rondo/licences/arrow ${in_wheel})
if(SKBUILD AND RONDO_HAS_CUDA)
  add_dependencies(python cuda)
  install(TARGETS cuda DESTINATION ${wheel_modules} ${in_wheel})
endif()
