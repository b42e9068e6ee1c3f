# This script runs at build time, and writes the source file OUTPUT, which defines rondo::version().
# The version string has VERSION and a digest of the sources, so that ranks can detect different builds of
# the same release.

file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/src/*.[ch]pp ${ROOT}/src/*.cu ${ROOT}/src/*.cuh
     ${ROOT}/include/*.hpp)
set(digests "")
foreach(source IN LISTS sources)
  file(SHA256 ${ROOT}/${source} digest)
  string(APPEND digests "${source} ${digest}\n")
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 12 digest)
file(WRITE ${OUTPUT} "namespace rondo {
const char* version() { return \"rondo ${VERSION} (sources ${digest})\"; }
}  // namespace rondo
")
