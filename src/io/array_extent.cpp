#include "io/array_extent.hpp"

#include "io/hdf5_file.hpp"

namespace rondo::io {

std::optional<Extent> find_array_extent(const Path& path, const std::string& digest,
                                        const std::string& array) {
  const Hdf5File file(path);
  if (file.text("/", "digest") != digest) return std::nullopt;
  const ArrayShape shape = file.datasets().at(array);
  const haddr_t offset = file.offset_of(array);
  if (offset == HADDR_UNDEF) return std::nullopt;
  return Extent{offset, shape.rows() * shape.row_bytes()};
}

}  // namespace rondo::io
