#include "hold_out.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/graph/split.hpp"
#include "rondo/train/run_folder.hpp"

namespace rondo::gnn {
namespace {

using graph::Split;

/// A tenth of the training nodes. A small graph gives up to a fifth, so as to get 200 nodes.
double share_to_hold_out(std::size_t training_nodes) {
  return std::clamp(200 / double(training_nodes), 0.1, 0.2);
}

std::size_t count_validation_nodes(const graph::Schema& schema) {
  std::size_t count = 0;
  for (const graph::NodeType& type : schema.types) {
    if (type.size_of(Split::train) > 0) count += type.size_of(Split::valid);
  }
  return count;
}

/// Whether the run in a folder holds nodes out. None if it has no checkpoint that says.
std::optional<bool> has_held_out(const io::Path& path) {
  if (!is_directory(path)) return std::nullopt;
  const train::RunFolder folder(path);
  for (std::vector<std::size_t> steps = folder.steps(); !steps.empty(); steps.pop_back()) {
    try {
      const io::Json metadata = io::peek_metadata(folder.checkpoint(steps.back()));
      return metadata.at("training").at("fixed_settings").contains(kHeldOutSetting);
    } catch (const std::exception&) {
      continue;  // The resume itself reports a damaged checkpoint.
    }
  }
  return std::nullopt;
}

}  // namespace

std::size_t hold_out_if_needed(const comm::Communicator& job, graph::GraphFile& file,
                               const TrainOptions& options) {
  if (count_validation_nodes(file.schema()) > 0) return 0;
  bool is_wanted = !options.has_named_length && !options.loop.skips_validation;
  comm::on_root(job, [&] {
    if (options.loop.resume) is_wanted = has_held_out(options.loop.output_dir).value_or(is_wanted);
  });
  if (!comm::broadcast(job, is_wanted)) return 0;

  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    const graph::NodeType& kind = file.schema().types[type];
    if (kind.size_of(Split::train) == 0) continue;
    const double share = share_to_hold_out(kind.size_of(Split::train));
    const graph::Labels labels = graph::Labels::load(file, type);
    file.edit_split(type, [&](std::span<Split> splits) {
      graph::draw_split(graph::hash_nodes_in(file, type, labels, Split::train), kind, labels,
                        {{1 - share, share, 0}}, Random(options.loop.seed).fork("hold-out"),
                        splits);
    });
  }
  const std::size_t count = count_validation_nodes(file.schema());
  if (count == 0) {
    throw bad_input(
        "{}: has no validation nodes, and too few training nodes to hold any out; choose the "
        "length of the run with --num-passes",
        file.name());
  }
  log::info(
      "{} has no validation nodes, so the best pass is chosen on {} held out from training; with "
      "--num-passes, a new run trains on all",
      file.name(), count_of(count, "node"));
  return count;
}

}  // namespace rondo::gnn
