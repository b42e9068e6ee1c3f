#include <algorithm>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {

Header::Header(io::TextTable& table, bool is_present)
    : is_present_(is_present), names_(table.width()) {
  if (is_present) {
    table.skip_header();
    names_.assign(table.cells().begin(), table.cells().end());
  }
  place_ = table.place();
  for (const std::string& name : names_) keys_.push_back(to_lower(name));
}

bool Header::is_unnamed(std::size_t column) const {
  return is_present_ && (keys_[column].empty() || keys_[column].starts_with("unnamed: "));
}

std::optional<std::size_t> Header::find(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    const auto found = std::ranges::find(keys_, key);
    if (found == keys_.end()) continue;
    if (std::ranges::count(keys_, key) > 1) {
      throw bad_input("{}: two columns are called {}", place_, quote(key));
    }
    return found - keys_.begin();
  }
  return std::nullopt;
}

std::optional<std::size_t> Header::find_chosen(const std::string& wanted) const {
  if (const auto column = find({to_lower(wanted)})) return column;
  if (wanted == "last" && size() > 0) return size() - 1;
  for (std::size_t column = 0; column < size(); ++column) {
    if (wanted == std::to_string(column + 1)) return column;
  }
  return std::nullopt;
}

std::size_t Header::require(const std::string& wanted, std::string_view flag) const {
  if (const auto column = find_chosen(wanted)) return *column;
  throw bad_input("{}: none of the {} is {} ({})", place_, count_of(size(), "column"),
                  quote(wanted), flag);
}

std::string Header::describe(std::size_t column) const {
  return fmt::format("column {}{}", column + 1,
                     is_present_ ? fmt::format(" ({})", quote(names_[column])) : "");
}

void warn_of_empty_rows(const io::TextTable& table) {
  if (table.empty_rows() == 0) return;
  log::warning("{}: passed over {} in which every cell is empty", table.name(),
               count_of(table.empty_rows(), "row"));
}

bool is_number(std::string_view cell, char separator) {
  return !cell.empty() && io::parse_number(cell, separator).problem.empty();
}

}  // namespace rondo::gnn
