#include "options/help.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/text.hpp"

namespace rondo::options {
namespace {

constexpr std::size_t kIndent = 32;
constexpr std::size_t kLineWidth = 100;

/// Returns the options with those of each group together, in the order of their declaration.
std::vector<const Option*> by_group(const OptionSet& options) {
  std::vector<const Option*> sorted;
  for (const Option& option : options.all()) sorted.push_back(&option);
  std::ranges::stable_sort(sorted, {}, [&](const Option* option) {
    return std::ranges::find(options.all(), option->group, &Option::group);
  });
  return sorted;
}

/// Returns how an option is written, as in "--hidden N ...".
std::string synopsis(const Option& option) {
  const std::string more = option.arity == Option::Arity::many ? " ..." : "";
  if (option.is_positional) return option.placeholder + more;
  return option.spelling() + (option.placeholder.empty() ? "" : " ") + option.placeholder + more;
}

/// Returns `left`, and then `right` wrapped in a column beside it.
std::string two_columns(const std::string& left, std::string_view right) {
  std::string text;
  std::string line = "  " + left;
  const auto break_line = [&] { text += std::exchange(line, {}) + '\n'; };
  if (line.size() + 2 > kIndent) break_line();
  for (const std::string_view word : split_at(right, " ")) {
    if (line.size() + 1 + word.size() > kLineWidth) break_line();
    line.resize(std::max(line.size() + 1, kIndent), ' ');
    line += word;
  }
  return text + line + '\n';
}

}  // namespace

std::string help_text(const OptionSet& options, Listing listing) {
  const bool is_short =
      listing == Listing::common && std::ranges::any_of(options.all(), &Option::is_common);
  std::string text;
  std::string group;
  for (const Option* option : by_group(options)) {
    if (is_short && !option->is_common) continue;
    if (std::exchange(group, option->group) != option->group) text += '\n' + group + ":\n";
    std::string help = option->help + (option->is_required ? " (required)" : "");
    // A default that depends on the data is described in the option's own words.
    const bool names_default = help.find("(default:") != std::string::npos;
    if (const std::string value = option->show(); !value.empty() && !names_default)
      help += " (default " + value + ")";
    text += two_columns(synopsis(*option), help);
  }
  text += '\n' + two_columns("--config FILE", "Read flags from a TOML file");
  return is_short ? text + two_columns("--help-all", "List the other flags too") : text;
}

std::string reference_tables(const OptionSet& options) {
  std::string text;
  std::string group;
  for (const Option* option : by_group(options)) {
    if (std::exchange(group, option->group) != option->group)
      text += fmt::format("\n| {} | Default | Meaning |\n|---|---|---|\n", group);
    const std::string value = option->show();
    const std::string unset = option->is_required ? "Required" : "";
    text += fmt::format("| `{}` | {} | {}.{}{} |\n", replace_all(synopsis(*option), "|", "\\|"),
                        value.empty() ? unset : '`' + value + '`', option->help,
                        option->range.empty() ? "" : " From " + option->range + ".",
                        option->is_fixed ? " Fixed on resume." : "");
  }
  return text;
}

}  // namespace rondo::options
