#include "gnn/graph/import/tables.hpp"

#include <algorithm>

#include "core/stop.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/column_words.hpp"
#include "table/parts.hpp"

namespace rondo::gnn {

Table::Table(const std::vector<io::Path>& paths, const io::FormHints& hints, bool keeps_empty_rows)
    : source_(table::open_table(std::vector<std::string>(paths.begin(), paths.end()),
                                {hints, /*is_read_once=*/true, keeps_empty_rows})),
      cursor_(*source_, {0, info().chunks}),
      keys_(info().width()) {
  std::ranges::transform(info().column_names, keys_.begin(), to_lower);
}

bool Table::is_unnamed(std::size_t column) const {
  return has_names() && (keys_[column].empty() || keys_[column].starts_with("unnamed: "));
}

std::optional<std::size_t> Table::find(Names keys) const {
  for (const std::string_view key : keys) {
    const auto found = std::ranges::find(keys_, key);
    if (found == keys_.end()) continue;
    if (std::ranges::count(keys_, key) > 1) throw error("two columns are called {}", quote(key));
    return found - keys_.begin();
  }
  return std::nullopt;
}

std::optional<std::size_t> Table::find_given(const std::string& wanted) const {
  if (const auto column = find({to_lower(wanted)})) return column;
  if (wanted == "last" && width() > 0) return width() - 1;
  for (std::size_t column = 0; column < width(); ++column) {
    if (wanted == std::to_string(column + 1)) return column;
  }
  return std::nullopt;
}

std::size_t Table::require(const std::string& wanted, std::string_view flag) const {
  if (const auto column = find_given(wanted)) return *column;
  throw error("none of the {} is {} ({})", count_of(width(), "column"), quote(wanted), flag);
}

std::string Table::describe(std::size_t column) const {
  return fmt::format("column {}{}", column + 1,
                     has_names() ? fmt::format(" ({})", quote(info().column_names[column])) : "");
}

void Table::require_one_value(std::size_t column, std::string problem) {
  constant_ = {column, std::move(problem)};
}

bool Table::next() {
  if (!cursor_.next()) return false;
  if (cursor_.record() % 4096 == 0) stop::check();
  if (!cursor_.decode()) throw error("{}", cursor_.note().problem);
  if (!constant_) return true;
  const std::string_view cell = cursor_.text(constant_->column);
  if (!constant_->value) constant_->value = cell;
  if (constant_->value == cell) return true;
  throw error("{}: {}", describe(constant_->column), constant_->problem);
}

io::FormHints given_header(bool has_header, std::optional<char> separator) {
  return {.separator = separator, .is_header = [=](io::Cells) { return has_header; }};
}

bool has_any(io::Cells cells, Table::Names keys) {
  return std::ranges::find_first_of(cells, keys, {}, to_lower) != cells.end();
}

Split read_split_name(Table& table, std::size_t column, bool is_missing) {
  const std::string_view cell = table.row().text(column);
  const std::string word = to_lower(cell);
  if (word == "train" || word == "training") return Split::train;
  if (word == "valid" || word == "val" || word == "validation") return Split::valid;
  if (word == "test") return Split::test;
  if (word == "none" || is_missing) return Split::none;
  throw table.error("{}: {} is none of train, valid, test and empty", table.describe(column),
                    quote(cell));
}

std::optional<std::size_t> find_id_column(const Table& table, std::string_view type) {
  const std::string own = type == kOnlyType ? "id" : to_lower(type) + "_id";
  if (const auto column = table.find({own, "id", "node_id"})) return column;
  const std::vector<std::string>& names = table.info().column_names;
  // Other spellings are accountId, and account_id for the type `accounts`.
  const auto found = std::ranges::find_if(names, [&](const std::string& name) {
    const ColumnWords words(name);
    return to_lower(name).ends_with("id") && words.is_about(type) && !words.end();
  });
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

}  // namespace rondo::gnn
