#include "gnn/train/training_nodes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/split.hpp"

namespace rondo::gnn {
namespace {

constexpr const char* kSection = "trained_on";

std::string array_of(std::size_t type, std::string_view name) {
  return fmt::format("training/{}/type{}/{}", kSection, type, name);
}

/// Returns the seed and the sizes with which a graph's split was drawn, or empty text if the user
/// gave the split. Equal values give a node the same split in every graph. Call it on rank 0.
std::string draw_of(GraphFile& file) {
  const io::Json& metadata = file.source().metadata();
  return metadata.contains("drawn_split") ? metadata.at("drawn_split").dump() : "";
}

/// Hashes a node's labels by their names, since another graph may number its classes otherwise.
std::uint32_t hash_labels(const NodeType& type, const Labels& labels, NodeId node) {
  const auto hash = [&](std::size_t c) {
    return static_cast<std::uint32_t>(hash_text(type.classes[c]));
  };
  if (type.quantity) return std::bit_cast<std::uint32_t>(labels.values[node]);
  if (!type.multi_label) return hash(labels.classes[node]);
  std::uint32_t sum = 0;
  for (std::size_t c = 0; c < type.classes.size(); ++c) {
    if (labels.flags[node * type.classes.size() + c] == 1) sum += hash(c);
  }
  return sum;
}

/// Unrelated graphs often have the same ids, such as 0, 1, 2 and so on. This compares the labels
/// that an id had in training and has now, by Cohen's kappa, which is 0 for unrelated labels and 1
/// for equal ones.
class LabelAgreement {
 public:
  void add(std::uint32_t then, std::uint32_t now) {
    ++counts_[then][0];
    ++counts_[now][1];
    ++pairs_;
    equal_pairs_ += then == now ? 1 : 0;
  }

  bool suggests_same_nodes() const {
    constexpr double least_kappa = 0.25;
    if (pairs_ == 0) return false;
    double equal_by_chance = 0;
    for (const auto& entry : counts_) equal_by_chance += entry.second[0] * entry.second[1] / pairs_;
    return equal_pairs_ - equal_by_chance >= least_kappa * (pairs_ - equal_by_chance);
  }

 private:
  // How often each label occurred then and now.
  std::map<std::uint32_t, std::array<double, 2>> counts_;
  double pairs_ = 0;
  double equal_pairs_ = 0;
};

/// Does the same for quantities, by their correlation, since those drift from week to week.
class QuantityAgreement {
 public:
  void add(std::uint32_t then, std::uint32_t now) {
    const double x = std::bit_cast<float>(then);
    const double y = std::bit_cast<float>(now);
    // This is Welford's update, which stays accurate for values that are far from zero.
    const double dx = x - means_[0];
    const double dy = y - means_[1];
    ++pairs_;
    means_ = {means_[0] + dx / pairs_, means_[1] + dy / pairs_};
    squares_ = {squares_[0] + dx * (x - means_[0]), squares_[1] + dy * (y - means_[1])};
    products_ += dx * (y - means_[1]);
  }

  bool suggests_same_nodes() const {
    return pairs_ > 0 && products_ >= 0.25 * std::sqrt(squares_[0] * squares_[1]);
  }

 private:
  double pairs_ = 0;
  std::array<double, 2> means_{};
  std::array<double, 2> squares_{};
  double products_ = 0;
};

/// Collective. Moves one type's recorded nodes from `split` to `into`, unless their labels suggest
/// that this is an unrelated graph that merely has the same ids.
void move_trained_nodes(io::ArraySource& model, GraphFile& file, std::size_t type, Split split,
                        Split into = Split::none) {
  const auto ids = model.read_vector<std::uint64_t>(array_of(type, "ids"));
  std::vector<std::uint32_t> old_labels(ids.size());
  model.read(array_of(type, "labels"), std::span(old_labels), {ids.size()});
  const Labels labels = Labels::load(file, type);
  NodeType kind = file.schema().types[type];
  kind.classes = spell_classes_as_in(Schema::load(model).types.at(type), kind);
  const auto move_seen = [&](std::span<Split> splits, auto agreement) {
    std::vector<NodeId> seen;
    for (const Split any : kSplits) {
      for (const auto [hash, node] : hash_nodes_in(file, type, labels, any)) {
        const auto found = std::ranges::lower_bound(ids, hash);
        if (found == ids.end() || *found != hash) continue;
        agreement.add(old_labels[found - ids.begin()], hash_labels(kind, labels, node));
        if (any == split) seen.push_back(node);
      }
    }
    if (!agreement.suggests_same_nodes()) return;
    for (const NodeId node : seen) splits[node] = into;
  };
  file.edit_split(type, [&](std::span<Split> splits) {
    kind.quantity ? move_seen(splits, QuantityAgreement()) : move_seen(splits, LabelAgreement());
  });
}

}  // namespace

TrainingNodes::TrainingNodes(GraphFile& file) : graph_digest_(file.digest()) {
  comm::on_root(file.cluster().world, [&] { draw_ = draw_of(file); });
  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    const NodeType& kind = file.schema().types[type];
    if (kind.size_of(Split::train) == 0) continue;
    const Labels labels = Labels::load(file, type);
    OfType& record = types_[type];
    comm::on_root(file.cluster().world, [&] {
      std::vector<HashedNode> nodes = hash_nodes_in(file, type, labels, Split::train);
      std::ranges::sort(nodes, {}, &HashedNode::hash);
      record.ids.reserve(nodes.size());
      record.labels.reserve(nodes.size());
      for (const auto [hash, node] : nodes) {
        record.ids.push_back(hash);
        record.labels.push_back(hash_labels(kind, labels, node));
      }
    });
  }
}

void TrainingNodes::add_earlier(io::ArraySource& model, GraphFile& file) {
  for (auto& [type, record] : types_) {
    if (!model.arrays().contains(array_of(type, "ids"))) continue;
    const auto ids = model.read_vector<std::uint64_t>(array_of(type, "ids"));
    std::vector<std::uint32_t> labels(ids.size());
    model.read(array_of(type, "labels"), std::span(labels), {ids.size()});
    if (!file.cluster().world.is_root()) continue;
    std::vector<std::pair<std::uint64_t, std::uint32_t>> all;
    for (std::size_t i = 0; i < record.ids.size(); ++i)
      all.emplace_back(record.ids[i], record.labels[i]);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (!std::ranges::binary_search(record.ids, ids[i])) all.emplace_back(ids[i], labels[i]);
    }
    // The graph's own split no longer says which nodes the model has seen.
    if (all.size() > record.ids.size()) graph_digest_ = "several";
    std::ranges::sort(all);
    record = {};
    for (const auto& [id, label] : all) {
      record.ids.push_back(id);
      record.labels.push_back(label);
    }
  }
}

void TrainingNodes::save(io::ArraySink& sink) const {
  sink.metadata()[kSection] = {{"graph_digest", graph_digest_}, {"draw", draw_}};
  for (const auto& [type, record] : types_) {
    sink.write(array_of(type, "ids"), record.ids);
    sink.write(array_of(type, "labels"), record.labels);
  }
}

std::size_t leave_out_training_nodes(io::ArraySource& model, GraphFile& file, Split split) {
  const auto stored = [&](const char* key) {
    const auto read = [&](const io::Json& json) { return json.at(key).get<std::string>(); };
    return model.metadata().contains(kSection) ? model.parse_section(kSection, read) : "";
  };
  if (stored("graph_digest") == file.digest()) return 0;
  const std::size_t before = file.schema().size_of(split);
  bool has_record = false;
  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    if (!model.arrays().contains(array_of(type, "ids"))) continue;
    has_record = true;
    move_trained_nodes(model, file, type, split);
  }
  comm::on_root(file.cluster().world, [&] {
    if (has_record || draw_of(file).empty() || draw_of(file) == stored("draw")) return;
    throw bad_input(
        "{}: its split was drawn anew, so its {} nodes may be ones that {} was trained on, which "
        "has no record of those; test {}on the graph file that it was trained on",
        file.name(), name_of(split), model.origin(),
        stored("graph_digest").empty() ? "" : "the run's folder, which has one, or test ");
  });
  return before - file.schema().size_of(split);
}

void keep_validation_unseen(io::ArraySource& model, GraphFile& file) {
  const std::size_t before = file.schema().size_of(Split::valid);
  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    if (model.arrays().contains(array_of(type, "ids")))
      move_trained_nodes(model, file, type, Split::valid, Split::train);
  }
  if (const std::size_t moved = before - file.schema().size_of(Split::valid); moved > 0)
    log::info("{} was trained on {}, which now train again", model.origin(),
              count_of(moved, "validation example"));
}

}  // namespace rondo::gnn
