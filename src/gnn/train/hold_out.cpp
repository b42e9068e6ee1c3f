#include "gnn/train/hold_out.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/split.hpp"

namespace rondo::gnn {
namespace {

/// A tenth of the training nodes. A small graph gives up to a fifth, so as to get 200 nodes.
double share_to_hold_out(std::size_t training_nodes) {
  return std::clamp(200 / double(training_nodes), 0.1, 0.2);
}

std::size_t count_validation_nodes(const Schema& schema) {
  std::size_t count = 0;
  for (const NodeType& type : schema.types) {
    if (type.size_of(Split::train) > 0) count += type.size_of(Split::valid);
  }
  return count;
}

}  // namespace

std::size_t hold_out_if_needed(GraphFile& file, const TrainOptions& options,
                               const std::optional<train::Settings>& earlier_run) {
  const bool is_wanted = options.loop.resume && earlier_run ? earlier_run->contains(kHeldOutSetting)
                                                            : options.loop.may_hold_out;
  if (!is_wanted || count_validation_nodes(file.schema()) > 0) return 0;

  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    const NodeType& kind = file.schema().types[type];
    if (kind.size_of(Split::train) == 0) continue;
    const double share = share_to_hold_out(kind.size_of(Split::train));
    const Labels labels = Labels::load(file, type);
    file.edit_split(type, [&](std::span<Split> splits) {
      draw_split(hash_nodes_in(file, type, labels, Split::train), kind, labels,
                 {{1 - share, share, 0}}, Random(options.loop.seed).fork("hold-out"), splits);
    });
  }
  const std::size_t count = count_validation_nodes(file.schema());
  if (count == 0) {
    throw bad_input(
        "{}: has no validation nodes, and too few training nodes to hold any out; choose the "
        "length of the run with --num-passes",
        file.name());
  }
  log::info("{} has no validation nodes, so the best pass is chosen on {} held out from training",
            file.name(), count_of(count, "node"));
  return count;
}

}  // namespace rondo::gnn
