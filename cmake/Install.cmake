# Defines what `cmake --install` installs besides the libraries. All paths are relative, so that an
# installation can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The Parquet module lies in a private folder, together with Arrow's libraries if they came from the wheel.
set(modules ${CMAKE_INSTALL_LIBDIR}/rondo)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE from_bin_to_lib)
set_target_properties(rondo PROPERTIES INSTALL_RPATH $ORIGIN/${from_bin_to_lib}/rondo
                      INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS rondo)
install(TARGETS parquet_module DESTINATION ${modules})
if(RONDO_ARROW_LIBRARIES)
  set_target_properties(parquet_module PROPERTIES INSTALL_RPATH $ORIGIN)
  install(FILES ${RONDO_ARROW_LIBRARIES} DESTINATION ${modules})
  install(FILES ${RONDO_ARROW_LICENCES} DESTINATION ${CMAKE_INSTALL_DOCDIR}/arrow)
else()
  set_target_properties(parquet_module PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# The CUDA back end is installed if it has been built. As a component of its own, it stays out of the package.
if(RONDO_HAS_CUDA)
  set_target_properties(cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS cuda DESTINATION ${modules} COMPONENT cuda OPTIONAL)
endif()

write_basic_package_version_file(rondo-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/rondo-config.cmake ${PROJECT_BINARY_DIR}/rondo-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rondo)

# These folders are installed side by side, because the scripts find each other by relative paths.
# Downloaded or generated data inside the folders is not installed.
set(shared ${CMAKE_INSTALL_DATADIR}/rondo)
install(DIRECTORY configs datasets examples mpi_scripts DESTINATION ${shared} FILES_MATCHING
        REGEX "\\.(cpp|md|py|toml)$|/CMakeLists\\.txt$"
        REGEX "\\.(sh|sbatch)$" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                            GROUP_EXECUTE WORLD_READ WORLD_EXECUTE
        REGEX "/(datasets/(criteo|graphs|sample)|examples/[^/]+/build|__pycache__)$" EXCLUDE)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES datasets/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/datasets)

# Installs FOLDER/NAME as a relative link to TARGET.
function(rondo_install_link folder name target)
  cmake_path(ABSOLUTE_PATH target BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE from)
  cmake_path(RELATIVE_PATH target BASE_DIRECTORY ${from})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${name} DESTINATION ${folder})
endfunction()

# The installed scripts find the program through the first link. The other links put the launch scripts on
# the user's PATH.
rondo_install_link(${shared}/bin rondo ${CMAKE_INSTALL_BINDIR}/rondo)
foreach(script run_local run_hosts place_shards)
  string(REPLACE _ - command rondo-${script})
  rondo_install_link(${CMAKE_INSTALL_BINDIR} ${command} ${shared}/mpi_scripts/${script}.sh)
endforeach()
