#include "gnn/graph/import/table_flags.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "gnn/graph/import/column_words.hpp"

namespace rondo::gnn {
namespace {

bool is_there(const io::Path& path) {
  std::error_code missing;
  return std::filesystem::exists(path, missing);
}

NamedPath parse_named_path(const std::string& value) {
  const std::size_t sign = value.find('=');
  const bool is_named = sign > 0 && sign < value.find('/') && sign + 1 < value.size();
  if (!is_named || is_there(value)) return {"", value};
  return {value.substr(0, sign), value.substr(sign + 1)};
}

/// Returns the column in "[OWNER=]COLUMN".
std::string column_in(const std::string& text) { return text.substr(text.find('=') + 1); }

}  // namespace

std::vector<NamedPath> parse_named_paths(const std::vector<std::string>& values) {
  std::vector<NamedPath> paths;
  for (const std::string& value : values) {
    const NamedPath whole = parse_named_path(value);
    const std::vector<std::string_view> pieces = split_at(value, ",");
    if (is_there(whole.path) || !is_there(parse_named_path(std::string(pieces[0])).path)) {
      paths.push_back(whole);
      continue;
    }
    std::string name;
    for (const std::string_view piece : pieces) {
      const NamedPath next = parse_named_path(std::string(io::trim(piece)));
      if (!next.name.empty()) name = next.name;
      paths.push_back({name, next.path});
    }
  }
  return paths;
}

ColumnFlag::ColumnFlag(std::string flag, const std::vector<std::string>& values)
    : flag_(std::move(flag)) {
  for (const std::string& value : values) entries_.push_back({value});
}

std::optional<std::string> ColumnFlag::qualified(const Entry& entry, const Owners& owners) {
  const auto is_owner = [&](const std::string& owner) {
    return entry.text.starts_with(owner + '=');
  };
  if (std::ranges::none_of(owners, is_owner)) return std::nullopt;
  return column_in(entry.text);
}

std::vector<std::string> ColumnFlag::all_in(const Table& table, const Owners& owners,
                                            bool allows_none) {
  tables_.push_back(table.name());
  std::vector<std::string> columns;
  for (Entry& entry : entries_) {
    const std::optional<std::string> own = qualified(entry, owners);
    const std::string column = own.value_or(entry.text);
    if (!allows_none || column != "none") {
      if (own) table.require(column, flag_);
      if (!table.find_given(column)) continue;
    }
    entry.is_used = true;
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  // With `--feature-columns none,account=age`, only the accounts have features.
  if (allows_none && columns.size() > 1) std::erase(columns, "none");
  return columns;
}

std::string ColumnFlag::one_in(const Table& table, const Owners& owners, bool allows_none) {
  std::vector<std::string> columns = all_in(table, owners, allows_none);
  std::vector<std::string> own;
  for (const Entry& entry : entries_) {
    if (const auto column = qualified(entry, owners)) own.push_back(*column);
  }
  if (!own.empty()) columns = own;
  if (columns.size() <= 1) return columns.empty() ? "" : columns.front();
  throw bad_input("{}: both {} and {} apply to {}; say which it is, as in {} {}={}", flag_,
                  quote(columns[0]), quote(columns[1]), table.name(), flag_, owners.front(),
                  columns[0]);
}

bool ColumnFlag::is_named_in(io::Cells cells) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    const std::string name = to_lower(column_in(entry.text));
    const bool is_name = !name.empty() && !io::is_number(name) && name != "last" && name != "none";
    return is_name && has_any(cells, {name});
  });
}

void ColumnFlag::require_used() const {
  const auto unused = std::ranges::find(entries_, false, &Entry::is_used);
  if (unused == entries_.end()) return;
  const std::size_t sign = unused->text.find('=');
  if (sign != std::string::npos) {
    throw bad_input("{}: no table has the name {}, or a column {}", flag_,
                    quote(unused->text.substr(0, sign)), quote(unused->text));
  }
  throw bad_input("{}: there is no column {} in {}", flag_, quote(unused->text),
                  fmt::join(tables_, " or "));
}

FlagMatcher::FlagMatcher(const ImportOptions& options)
    : options_(options),
      ids_("--id-column", options.node_flags.ids),
      labels_("--label-column", options.node_flags.labels),
      splits_("--split-column", options.node_flags.splits),
      features_("--feature-columns", options.node_flags.features),
      ignored_("--ignore-columns", options.node_flags.ignored),
      kept_("--keep-columns", options.node_flags.kept),
      weights_("--weight-column", options.edge_flags.weights),
      times_("--time-column", options.edge_flags.times),
      relations_("--relation-column", options.edge_flags.relations),
      edge_labels_("--edge-label-column", options.edge_flags.labels),
      edge_features_("--edge-feature-columns", options.edge_flags.features) {}

io::FormHints FlagMatcher::hints_for(const std::string& type) const {
  if (const auto has_header = options_.node_flags.has_header) return given_header(*has_header);
  const auto is_header = [this, type](io::Cells cells) {
    const bool is_known = has_any(cells, {"id", "node_id", "label", to_lower(type) + "_id"}) ||
                          is_id_heading(cells.front(), type) || ids_.is_named_in(cells) ||
                          labels_.is_named_in(cells);
    return is_known ? std::optional(true) : std::nullopt;
  };
  return {.is_header = is_header};
}

NodeColumns FlagMatcher::columns_of(const Table& table, const std::string& type) {
  const NodeFlags& flags = options_.node_flags;
  NodeColumns columns{.id = ids_.one_in(table, {type}),
                      .labels = labels_.all_in(table, {type}, /*allows_none=*/true),
                      .label_separator = flags.label_separator,
                      .split = splits_.one_in(table, {type}),
                      .features = features_.all_in(table, {type}, /*allows_none=*/true),
                      .ignored = ignored_.all_in(table, {type}),
                      .kept = kept_.all_in(table, {type}),
                      .missing_values = flags.missing_values,
                      .reads_split = options_.write.split.empty()};
  // A position is that of an edge table's column, unless a type stands in front of it.
  const auto is_for_nodes = [&](const std::string& text) {
    return text.starts_with(type + '=') || table.find({to_lower(text)});
  };
  if (std::ranges::any_of(options_.edge_flags.times, is_for_nodes))
    columns.time = times_.one_in(table, {type});
  // Once the user has named a label, no table has another.
  const auto names_label = [](const std::string& text) { return column_in(text) != "none"; };
  if (columns.labels.empty() && std::ranges::any_of(flags.labels, names_label))
    columns.labels = {"none"};
  if (columns.labels.size() > 1 && !flags.label_separator.empty())
    throw bad_input("--label-separator has no effect on several columns");
  return columns;
}

EdgeColumns FlagMatcher::edge_columns_of(const Table& table, const ColumnFlag::Owners& owners) {
  const NodeFlags& flags = options_.node_flags;
  return {weights_.one_in(table, owners, /*allows_none=*/true),
          times_.one_in(table, owners),
          relations_.one_in(table, owners),
          {.labels = edge_labels_.all_in(table, owners, /*allows_none=*/true),
           .label_separator = flags.label_separator,
           .features = edge_features_.all_in(table, owners, /*allows_none=*/true),
           .ignored = ignored_.all_in(table, owners),
           .kept = kept_.all_in(table, owners),
           .missing_values = flags.missing_values,
           .reads_split = options_.write.split.empty()}};
}

bool FlagMatcher::names_edge_values(io::Cells cells) const {
  const std::array flags{&weights_, &times_, &relations_, &edge_labels_, &edge_features_};
  return std::ranges::any_of(flags,
                             [&](const ColumnFlag* flag) { return flag->is_named_in(cells); });
}

void FlagMatcher::require_used_by_nodes() const {
  for (const ColumnFlag* flag : {&ids_, &labels_, &splits_, &features_}) flag->require_used();
}

void FlagMatcher::require_all_used() const {
  for (const ColumnFlag* flag :
       {&ignored_, &kept_, &weights_, &times_, &relations_, &edge_labels_, &edge_features_})
    flag->require_used();
}

}  // namespace rondo::gnn
