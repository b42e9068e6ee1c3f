# The toolchain file for building for 64-bit Arm with Debian's cross compiler. CMAKE_SYSROOT must name a
# root with Debian's arm64 packages, as scripts/test_aarch64.sh makes one.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(arm_libraries ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${arm_libraries}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# The compiler wrappers of MPI and HDF5 would describe this machine's libraries.
set(MPI_SKIP_COMPILER_WRAPPER ON)
set(MPI_CXX_HEADER_DIR ${arm_libraries}/openmpi/include CACHE PATH "")
set(MPI_CXX_LIB_NAMES mpi CACHE STRING "")
set(MPI_mpi_LIBRARY ${arm_libraries}/libmpi.so.40 CACHE FILEPATH "")
set(HDF5_ROOT ${arm_libraries}/hdf5/serial)
set(HDF5_C_COMPILER_EXECUTABLE /bin/false CACHE FILEPATH "")
