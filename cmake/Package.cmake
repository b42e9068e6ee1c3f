# Configures `cpack` to make a Debian package of the installation. The package works on the release of
# Debian or Ubuntu on which it is built.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
# The package has only the default component, and so does not depend on CUDA.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};${PROJECT_NAME};Unspecified;/")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Rondo developers")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "One MPI program with launchers for a machine, several hosts and Slurm,
and C++ libraries that score a frozen click model and run its all-reduce.")

# dpkg-shlibdeps finds the library dependencies. In addition, the launch scripts need mpirun and awk, and
# the download scripts need curl and unzip.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, mawk | awk")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "curl, unzip")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libopenmpi-dev, hdf5-tools")
# This generates the shlibs file for packages that link Rondo's libraries. It also runs ldconfig on
# installation.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

include(CPack)
