#include "gnn/graph/import/class_names.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/cells.hpp"

namespace rondo::gnn {
namespace {

using Names = std::set<std::string_view>;

bool may_mean_no_label(const std::string& name, const Names& all) {
  static const Names markers{"?",    "na",      "n/a",       "<na>",       "#n/a", "null",
                             "none", "unknown", "unlabeled", "unlabelled", "\\n"};
  // It is a class in the pair of -1 and 1, and on a scale that goes lower.
  if (name == "-1") return all != Names{"-1", "1"} && !all.contains("-2");
  return markers.contains(to_lower(name));
}

/// The separator, if it splits the name into parts of which one is another class.
std::optional<std::string_view> find_list_separator(std::string_view name, const Names& all) {
  for (const std::string_view separator : {"|", ";", ","}) {
    if (name.find(separator) == std::string_view::npos) continue;
    const auto is_class = [&](std::string_view part) { return all.contains(io::trim(part)); };
    if (std::ranges::any_of(split_at(name, separator), is_class)) return separator;
  }
  return std::nullopt;
}

}  // namespace

void check_class_names(const std::vector<std::string>& classes, const NodeColumns& wanted,
                       const std::string& table_name) {
  const Names all(classes.begin(), classes.end());
  std::map<std::string, std::string> spellings;
  bool has_fraction = false;
  for (const std::string& name : classes) {
    if (wanted.missing_values.empty() && may_mean_no_label(name, all)) {
      throw bad_input(
          "{}: the label {} may be a class, or may mean that a node has none; name the labels that "
          "mean none in --missing-values, or pass --missing-values nan to keep this one as a class",
          table_name, quote(name));
    }
    const auto separator = find_list_separator(name, all);
    if (wanted.label_separator.empty() && separator) {
      throw bad_input(
          "{}: the label {} may be one class or a list of several; pass --label-separator '{}' to "
          "split it, or a separator that no label has to keep it whole",
          table_name, quote(name), *separator);
    }
    const auto [other, is_new] = spellings.emplace(to_lower(name), name);
    if (!is_new) log::warning("{} and {} are two classes", quote(other->second), quote(name));
    const io::Number number = io::parse_any_number(name, ',');
    has_fraction |= number.problem.empty() && number.value != std::floor(number.value);
  }
  if (has_fraction) log::warning("each fraction is a class of its own; Rondo does no regression");
}

}  // namespace rondo::gnn
