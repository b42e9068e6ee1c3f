#include "gnn/train/class_ranking.hpp"

#include <cmath>
#include <map>

#include "core/text.hpp"

namespace rondo::gnn {

std::size_t choose_positive_class(const NodeType& type, std::span<const std::size_t> sizes) {
  const std::map<std::string, std::string> opposites{
      {"0", "1"}, {"-1", "1"}, {"false", "true"}, {"no", "yes"}};
  for (std::size_t c = 0; c < 2; ++c) {
    const auto found = opposites.find(to_lower(type.classes[1 - c]));
    if (found != opposites.end() && found->second == to_lower(type.classes[c])) return c;
  }
  return sizes[0] < sizes[1] ? 0 : 1;
}

ClassRanking::ClassRanking(const NodeType& type, std::size_t positive_class)
    : positive_class_(positive_class) {
  if (!has_two_classes(type)) binned_.emplace(type.classes.size());
}

void ClassRanking::add(MatrixView<const float> probabilities,
                       std::span<const std::uint32_t> classes, std::span<const float> flags) {
  const std::size_t width = probabilities.columns;
  std::vector<float> one_hot(width);
  for (std::size_t node = 0; node < probabilities.rows; ++node) {
    const std::span<const float> row(probabilities.row(node), width);
    if (flags.empty()) one_hot[classes[node]] = 1;
    const std::span<const float> labels =
        flags.empty() ? std::span<const float>(one_hot) : flags.subspan(node * width, width);
    if (binned_) {
      binned_->add(row, labels);
    } else {
      exact_.add(row.subspan(positive_class_, 1), labels.subspan(positive_class_, 1));
    }
    if (flags.empty()) one_hot[classes[node]] = 0;
  }
}

ClassRanking::Result ClassRanking::finish(const comm::Communicator& comm) && {
  if (binned_) {
    std::vector<double> aucs = std::move(*binned_).finish(comm);
    std::erase_if(aucs, [](double auc) { return std::isnan(auc); });
    return {std::move(aucs), std::nullopt};
  }
  train::ExactAuc::Result exact = std::move(exact_).finish(comm);
  if (std::isnan(exact.auc)) return {};
  // Either class has the same AUC against the other.
  std::vector<double> aucs(2, exact.auc);
  return {std::move(aucs), std::move(exact)};
}

}  // namespace rondo::gnn
