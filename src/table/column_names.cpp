#include "table/column_names.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include <fmt/format.h>

#include "core/text.hpp"

namespace rondo::table {
namespace {

constexpr std::array<std::string_view, 5> kLabelNames{"label", "click", "clicked", "target", "y"};
}  // namespace

std::string normalized_name(std::string_view name) {
  std::string result = to_lower(name);
  std::erase_if(result,
                [](char c) { return std::string_view(" _-.:#").find(c) != std::string::npos; });
  return result;
}

bool counts_up(io::Cells names) {
  const std::string_view first = names.front();
  const std::string_view stem = first.substr(0, first.find_last_not_of("0123456789") + 1);
  std::size_t number = 0;
  if (std::from_chars(first.data() + stem.size(), first.data() + first.size(), number).ec !=
      std::errc()) {
    return false;
  }
  return std::ranges::all_of(
      names, [&](std::string_view name) { return name == fmt::format("{}{}", stem, number++); });
}

bool is_among(std::string_view name, io::Cells plain) {
  return std::ranges::count(plain, normalized_name(name)) > 0;
}

bool is_label_name(std::string_view name) { return is_among(name, kLabelNames); }

std::string positional_name(std::size_t position) { return fmt::format("column_{}", position + 1); }

bool numbers_the_columns(io::Cells names) {
  // Plain numbers that start at anything but 0 or 1 are more likely a row.
  const bool starts_right =
      !names.empty() && (names[0] == "0" || names[0] == "1" ||
                         names[0].find_first_not_of("0123456789") != std::string_view::npos);
  return starts_right && names.size() >= 4 && counts_up(names);
}

std::optional<std::size_t> find_column(std::string_view wanted,
                                       std::span<const std::string> names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (wanted == std::to_string(i + 1)) return i;
  }
  auto found = std::ranges::find(names, wanted);
  if (found == names.end() && !normalized_name(wanted).empty()) {
    found = std::ranges::find(names, normalized_name(wanted), normalized_name);
  }
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

bool is_listed(std::span<const std::string> wanted, std::size_t position, std::string_view name) {
  return std::ranges::any_of(wanted, [&](const std::string& one) {
    return one == std::to_string(position + 1) ||
           (!name.empty() && normalized_name(one) == normalized_name(name));
  });
}

std::string shown(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return std::ranges::all_of(name, is_plain) ? name : quote(name);
}

}  // namespace rondo::table
