include(GNUInstallDirs)

# Defines a shared library for other programs, which is also a component of find_package(rondo). Its source
# is src/api/NAME.cpp, and its header is include/rondo/NAME.hpp. The library contains a private copy of the
# module code that it uses.
function(rondo_installed_library name)
  set(target rondo_${name})
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_library(${target} SHARED src/api/${name}.cpp)
  add_library(rondo::${name} ALIAS ${target})
  target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES include/rondo/${name}.hpp)
  target_compile_features(${target} INTERFACE cxx_std_17)
  target_link_libraries(${target} PRIVATE rondo_flags ${ARGN})
  # Clang leaves the sanitizer's symbols undefined in a shared library, and the program provides them.
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--gc-sections,--as-needed
    $<$<NOT:$<BOOL:${RONDO_SANITIZE}>>:LINKER:--no-undefined>)
  # Change the SOVERSION only if a program that was built against the previous library would break.
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF EXPORT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION 0
                        INSTALL_RPATH_USE_LINK_PATH ON LINK_DEPENDS ${exports})

  install(TARGETS ${target} EXPORT ${target} FILE_SET HEADERS)
  install(EXPORT ${target} NAMESPACE rondo:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rondo
          FILE rondo-${name}-targets.cmake)
endfunction()
