# Everything that Rondo needs to build and test, without root. See docs/install.md.
name: rondo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - pkg-config
  - openmpi
  - onednn=*=omp*
  - eigen
  - hdf5=*=nompi*
  - libarchive
  - zlib
  - bzip2
  - liblzma-devel
  - zstd
  - lz4-c
  - openssl>=3
  - xxhash
  - fmt
  - cli11
  - tomlplusplus
  - metis
  - libonnx
  - libprotobuf
  - libparquet>=21
  - liburing
  - yaml-cpp
  - nlohmann_json
  # For the tests.
  - catch2
  - python
  - pytest
  - h5py
  - networkx
  - scipy
  - pyarrow
  - curl
  - unzip
