#include "gnn/graph/import/quantity_labels.hpp"

#include <array>
#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

/// Returns whether a column's name says that its numbers stand for classes.
bool is_class_name(std::string_view column) {
  constexpr std::array words{"label",   "class",   "categor",  "type",    "kind",
                             "group",   "cluster", "communit", "segment", "topic",
                             "subject", "genre",   "status",   "code"};
  const std::string name = to_lower(column);
  return name.empty() || name == "y" || name == "target" || name.ends_with("_id") ||
         std::ranges::any_of(
             words, [&](const char* word) { return name.find(word) != std::string::npos; });
}

}  // namespace

void QuantityLabels::add(double value) {
  if (kind_ != LabelKind::classes) values_.push_back(static_cast<float>(value));
}

void QuantityLabels::add_text(std::string_view cell, std::string_view problem) {
  add(std::nan(""));
  if (texts_++ > 0) return;
  first_text_ = fmt::format("{}: the label {} {}; list it in --missing-values if it means none",
                            place_(), quote(cell), problem);
  if (kind_ == LabelKind::quantities) throw bad_input("{}", first_text_);
}

bool QuantityLabels::are_quantities(std::string_view column, const std::string& origin) const {
  constexpr std::size_t few_values = 20;
  std::vector<float> distinct;
  std::ranges::copy_if(values_, std::back_inserter(distinct),
                       [](float value) { return !std::isnan(value); });
  const std::size_t labelled = distinct.size();
  if (kind_ == LabelKind::quantities) return labelled > 0;
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  if (distinct.size() <= 2 || 10 * texts_ > labelled) return false;

  const bool are_whole =
      std::ranges::all_of(distinct, [](float value) { return value == std::floor(value); });
  const bool hardly_recur = distinct.size() > few_values && 2 * distinct.size() > labelled;
  const bool count_up = distinct.front() <= 1 && distinct.back() - distinct.front() <
                                                     2 * static_cast<float>(distinct.size());
  const bool are_many = distinct.size() > few_values && !count_up;
  if (!are_whole || hardly_recur || (are_many && !is_class_name(column))) {
    if (texts_ > 0) throw bad_input("{}", first_text_);
    return true;
  }
  if (texts_ > 0 || (is_class_name(column) && !are_many)) return false;
  throw bad_input(
      "{}: the labels are {} from {} to {}, which may be classes or quantities; pass --objective "
      "multiclass or --objective regression",
      origin, count_of(distinct.size(), "whole number"), distinct.front(), distinct.back());
}

bool QuantityLabels::finish(NodeDraft& nodes, std::string_view column, const std::string& origin) {
  if (kind_ == LabelKind::classes || !are_quantities(column, origin)) return false;
  if (kind_ == LabelKind::automatic)
    log::info("{}: the labels are quantities; --objective multiclass would make each value a class",
              origin);
  nodes.values = std::move(values_);
  nodes.type.quantity.emplace();
  return true;
}

}  // namespace rondo::gnn
