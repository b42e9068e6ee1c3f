#include "gnn/graph/import/label_collector.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/cells.hpp"

namespace rondo::gnn {
namespace {

/// Returns the value of a name such as "12". Other spellings, such as "012", count as words.
std::optional<std::int64_t> whole_number(std::string_view name) {
  const io::Number number = io::parse_any_number(name);
  if (!number.problem.empty() || std::abs(number.value) > 1e15) return std::nullopt;
  const auto value = static_cast<std::int64_t>(number.value);
  return name == std::to_string(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

bool LabelCollector::add_none() {
  quantities_.add(std::nan(""));
  return add_no_class();
}

bool LabelCollector::add_no_class() {
  first_names_.push_back(kNoClass);
  flags_.resize(first_names_.size() * flag_width_, kNoFlag);
  return false;
}

bool LabelCollector::add_names(std::span<const std::string_view> names) {
  if (names.empty()) return add_none();
  quantities_.add_text(names.front(), "is in a list");
  return add_classes(names);
}

bool LabelCollector::add_cell(std::string_view cell, const io::Number& number) {
  if (number.problem.empty()) {
    quantities_.add(number.value);
    return add_number_as_class(cell);
  }
  // Among quantities, NA and the like are gaps. Among classes, the reader asks about them.
  if (io::looks_missing(cell)) {
    quantities_.add(std::nan(""));
    return add_number_as_class(cell) && kind_ != LabelKind::quantities;
  }
  quantities_.add_text(cell, number.problem);
  return has_too_many_names_ || add_classes({{cell}});
}

bool LabelCollector::add_number_as_class(std::string_view name) {
  has_too_many_names_ |= kind_ == LabelKind::quantities ||
                         (names_.size() == kMaxClasses && quantities_.are_possible());
  return has_too_many_names_ || add_classes({{name}});
}

bool LabelCollector::add_classes(std::span<const std::string_view> names) {
  if (flag_width_ > 0)
    throw bad_input("{}: this row has one label, but earlier rows have a 0/1 flag for each class",
                    place_());
  const auto node = static_cast<NodeId>(first_names_.size());
  for (const std::string_view name : names) {
    const std::size_t known = names_.size();
    const std::uint32_t number = names_.add(name);
    if (number == known) {
      require_utf8(name, place_);
      first_places_.push_back(place_());
    }
    if (number == kMaxClasses) {
      throw bad_input("{}: there are more than {}; is this the label?", place_(),
                      count_of(kMaxClasses, "class"));
    }
    if (first_names_.size() == node) {
      first_names_.push_back(number);
    } else {
      further_names_.emplace_back(node, number);
    }
  }
  return true;
}

bool LabelCollector::add_numbers(std::span<const double> values) {
  if (values.size() > 1) return add_flags(values);
  if (values.empty() || std::isnan(values[0])) return add_none();
  if (!(std::abs(values[0]) <= double{std::numeric_limits<float>::max()}))
    throw bad_input("{}: the label {} is too large", place_(), values[0]);
  quantities_.add(values[0]);
  if (values[0] < 0 && values[0] == std::floor(values[0]) && kind_ != LabelKind::quantities)
    return add_no_class();
  return add_number_as_class(fmt::to_string(values[0] + 0.0));
}

bool LabelCollector::add_flags(std::span<const double> values) {
  if (kind_ == LabelKind::quantities)
    throw bad_input("{}: the row has {}, and regression takes one", place_(),
                    count_of(values.size(), "label"));
  if (flag_width_ == 0 && names_.size() == 0 && values.size() <= kMaxClasses) {
    flag_width_ = values.size();
    flags_.assign(first_names_.size() * flag_width_, kNoFlag);
  }
  if (values.size() != flag_width_) {
    throw bad_input("{}: the row has {}, unlike the others, or more than a node may have", place_(),
                    count_of(values.size(), "label"));
  }
  if (std::ranges::none_of(values, [](double value) { return value >= 0; })) return add_none();
  for (const double value : values) {
    if (value != 0 && value != 1) {
      throw bad_input("{}: of several labels, each must be 0 or 1, not {}", place_(), value);
    }
    flags_.push_back(static_cast<std::uint8_t>(value));
  }
  first_names_.push_back(0);
  return true;
}

std::vector<std::uint32_t> LabelCollector::sort_names(NodeType& type) const {
  // Numbers come first, in their order.
  using Key = std::pair<std::int64_t, std::string>;
  // Formats spell truth values differently, so those are always called 0 and 1.
  bool are_truth_values = true;
  for (std::size_t i = 0; i < names_.size(); ++i)
    are_truth_values &= truth_value(names_[i]).has_value();
  std::vector<Key> keys;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const std::optional<std::int64_t> number =
        are_truth_values ? truth_value(names_[i]) : whole_number(names_[i]);
    keys.push_back(number ? Key{*number, std::to_string(*number)} : Key{INT64_MAX, names_[i]});
  }
  std::map<Key, std::uint32_t> classes;
  for (const Key& key : keys) classes[key];
  for (auto& [key, number] : classes) {
    number = static_cast<std::uint32_t>(type.classes.size());
    type.classes.push_back(key.second);
  }
  std::vector<std::uint32_t> result(keys.size());
  std::ranges::transform(keys, result.begin(), [&](const Key& key) { return classes.at(key); });
  return result;
}

void LabelCollector::finish_names(NodeDraft& nodes) {
  const std::vector<std::uint32_t> class_of = sort_names(nodes.type);
  constexpr std::size_t fewest_to_judge = 50;
  const std::size_t labelled = first_names_.size() - std::ranges::count(first_names_, kNoClass);
  if (further_names_.empty() && labelled >= fewest_to_judge &&
      10 * class_of.size() > 9 * labelled) {
    throw bad_input("{}: {} have {}, so these are names or measurements, not classes", place_(),
                    count_of(labelled, "node"), count_of(class_of.size(), "different label"));
  }
  for (std::uint32_t& name : first_names_) name = name == kNoClass ? name : class_of[name];
  if (further_names_.empty()) {
    nodes.classes = std::move(first_names_);
    return;
  }
  const std::size_t width = nodes.type.classes.size();
  nodes.type.multi_label = true;
  for (const std::uint32_t first : first_names_) {
    nodes.flags.insert(nodes.flags.end(), width, first == kNoClass ? kNoFlag : 0);
    if (first != kNoClass) nodes.flags[nodes.flags.size() - width + first] = 1;
  }
  for (const auto& [node, name] : further_names_) nodes.flags[node * width + class_of[name]] = 1;
}

void LabelCollector::finish_flags(NodeDraft& nodes, std::vector<std::string> flag_names) {
  if (flag_names.size() != flag_width_) {
    flag_names.clear();
    while (flag_names.size() < flag_width_) flag_names.push_back(std::to_string(flag_names.size()));
  }
  for (const std::string& name : flag_names) require_utf8(name, place_);
  nodes.type.classes = std::move(flag_names);
  for (std::size_t node = 0; node < first_names_.size(); ++node) {
    if (first_names_[node] == kNoClass) continue;
    const auto row = std::span(flags_).subspan(node * flag_width_, flag_width_);
    nodes.type.multi_label |= std::ranges::count(row, 1) != 1;
    first_names_[node] = static_cast<std::uint32_t>(std::ranges::find(row, 1) - row.begin());
  }
  if (nodes.type.multi_label) {
    nodes.flags = std::move(flags_);
  } else {
    log::info("each labelled node has exactly one of its {} labels, so that is its class",
              flag_width_);
    nodes.classes = std::move(first_names_);
  }
}

void LabelCollector::finish(NodeDraft& nodes, const std::string& origin,
                            std::vector<std::string> columns) {
  if (flag_width_ > 0) return finish_flags(nodes, std::move(columns));
  if (quantities_.finish(nodes, columns.empty() ? "" : columns.front(), origin)) return;
  if (has_too_many_names_ && kind_ != LabelKind::quantities)
    throw bad_input("{}: there are more than {}; is this the label?", origin,
                    count_of(kMaxClasses, "class"));
  if (names_.size() > 0) finish_names(nodes);
}

}  // namespace rondo::gnn
