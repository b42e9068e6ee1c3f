#include "gnn/graph/partition/folder.hpp"

#include <nlohmann/json.hpp>

#include "gnn/graph/placement.hpp"

namespace rondo::gnn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PartitionInfo, method, graph_digest, part_digests)

PartitionInfo PartitionInfo::load(const io::ArraySource& index) {
  PartitionInfo info =
      index.interpret("partition", [](const io::Json& json) { return json.get<PartitionInfo>(); });
  if (info.part_digests.empty() || info.part_digests.size() > kMaxParts) {
    throw bad_input("{}: its number of parts is impossible", index.origin());
  }
  return info;
}

void PartitionInfo::save(io::ArraySink& index) const { index.metadata()["partition"] = *this; }

std::unique_ptr<io::ArrayFileReader> PartitionInfo::open_part(const io::Path& folder,
                                                              std::size_t part) const {
  auto file = std::make_unique<io::ArrayFileReader>(part_path(folder, part));
  if (file->digest() == part_digests[part]) return file;
  const auto other = std::ranges::find(part_digests, file->digest());
  if (other != part_digests.end()) {
    throw bad_input("{}: holds part {}, not part {}", file->origin(), other - part_digests.begin(),
                    part);
  }
  throw bad_input("{}: is not from the same partition as {}", file->origin(),
                  index_path(folder).string());
}

}  // namespace rondo::gnn
