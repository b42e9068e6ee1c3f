// Implements the kinds of option, such as numbers, paths and choices. Each kind has a function that
// parses its values from text, and one that formats them as TOML.
#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/toml.hpp"
#include "options/option_set.hpp"

namespace rondo::options {
namespace {

using Arity = Option::Arity;

/// Parses a number, and returns whether it takes up all of `text`.
template <class T>
bool parse_whole(const std::string& text, T& value) {
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  return error == std::errc() && end == last;
}

template <class T>
std::string describe(Bounds<T> bounds) {
  return fmt::format("{} to {}", bounds.min, bounds.max);
}

template <class T>
T parse_number(const std::string& text, Bounds<T> bounds) {
  T value{};
  bool is_valid = parse_whole(text, value);
  // A count may be written as 1e6.
  if (double real = 0; !is_valid && parse_whole(text, real) && real == std::floor(real) &&
                       real >= 0 && real < static_cast<double>(bounds.max) + 1) {
    value = static_cast<T>(real);
    is_valid = true;
  }
  if (is_valid && value >= bounds.min && value <= bounds.max) return value;
  throw bad_input("{} is not a {}number from {}", quote(text),
                  std::is_integral_v<T> ? "whole " : "", describe(bounds));
}

std::size_t parse_bytes(const std::string& text) {
  static const std::map<std::string, double> units{
      {"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10}, {"kb", 1e3},     {"m", 0x1p20},
      {"mib", 0x1p20}, {"mb", 1e6},     {"g", 0x1p30},   {"gib", 0x1p30}, {"gb", 1e9},
      {"t", 0x1p40},   {"tib", 0x1p40}, {"tb", 1e12},    {"", 1}};
  double count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const auto unit = units.find(to_lower(std::string_view(end + (*end == ' ' ? 1 : 0))));
  const double bytes = error == std::errc() && unit != units.end() ? count * unit->second : 0;
  if (bytes >= 1 && bytes <= 0x1p50) return static_cast<std::size_t>(bytes);
  throw bad_input("{} is not a size such as 512MiB or 1.5GiB, up to 1024TiB", quote(text));
}

bool parse_truth(const std::string& text) {
  const std::string word = to_lower(text);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  throw bad_input("{} is neither true nor false", quote(text));
}

const std::string& non_empty(const std::string& text) {
  if (text.empty()) throw bad_input("the value is empty");
  return text;
}

std::string show_text(const std::string& text) { return text.empty() ? "" : io::toml_string(text); }

template <class T>
std::string show_list(const std::vector<T>& values) {
  return values.empty() ? "" : fmt::format("{}", values);
}

std::string show_list(Values values) {
  std::ranges::transform(values, values.begin(), io::toml_string);
  return values.empty() ? "" : fmt::format("[{}]", fmt::join(values, ", "));
}

/// Splits a comma-separated list of paths. The text is taken as one path if a file of that name
/// exists, or if its first piece is neither an existing file nor a pattern such as "part{rank}".
Values split_paths(const std::string& text) {
  const Values pieces = split_at_commas({non_empty(text)});
  std::error_code missing;
  const auto is_path = [&](const std::string& path) {
    return std::filesystem::exists(path, missing) || path.find('{') != std::string::npos;
  };
  const bool is_list = !std::filesystem::exists(text, missing) && is_path(pieces.front());
  return is_list ? pieces : Values{text};
}

}  // namespace

Values split_at_commas(const Values& values) {
  Values pieces;
  for (const std::string& value : values) {
    for (std::string_view piece : split_at(value, ",")) {
      const bool follows_comma = piece.data() != value.data();
      while (follows_comma && piece.starts_with(' ')) piece.remove_prefix(1);
      pieces.emplace_back(piece);
    }
  }
  return pieces;
}

Option& OptionSet::toggle(std::string name, bool& variable, std::string help) {
  return add(Option{std::move(name), std::move(help), "", Arity::none,
                    [&variable](const Values& values) { variable = parse_truth(values.back()); },
                    [&variable] { return variable ? "true" : ""; }});
}

Option& OptionSet::path(std::string name, io::Path& variable, std::string help) {
  return add(Option{std::move(name), std::move(help), "PATH", Arity::one,
                    [&variable](const Values& values) { variable = non_empty(values.back()); },
                    [&variable] { return show_text(variable); },
                    [&variable] { return Values{variable}; }});
}

Option& OptionSet::output(std::string name, io::Path& variable, io::FileKind kind,
                          std::string help) {
  output_lists_.emplace_back([&variable, kind] { return std::vector{io::Output{variable, kind}}; });
  Option& option = path(std::move(name), variable, std::move(help));
  option.inputs = nullptr;
  return option;
}

Option& OptionSet::output_folder(std::string name, io::Path& variable,
                                 std::function<std::vector<io::Output>()> list, std::string help) {
  output_lists_.push_back(std::move(list));
  output_folder_ = &variable;
  return path(std::move(name), variable, std::move(help));
}

Option& OptionSet::text(std::string name, std::string& variable, std::string help) {
  return add(Option{std::move(name), std::move(help), "TEXT", Arity::one,
                    [&variable](const Values& values) { variable = non_empty(values.back()); },
                    [&variable] { return show_text(variable); }});
}

Option& OptionSet::bytes(std::string name, std::size_t& variable, std::string help) {
  return add(Option{std::move(name), std::move(help), "SIZE", Arity::one,
                    [&variable](const Values& values) { variable = parse_bytes(values.back()); },
                    [&variable] { return variable > 0 ? fmt::to_string(variable) : ""; }});
}

Option& OptionSet::paths(std::string name, Values& variable, std::string help) {
  const auto parse = [&variable](const Values& values) {
    variable.clear();
    for (const std::string& value : values) {
      std::ranges::transform(split_paths(value), std::back_inserter(variable), non_empty);
    }
  };
  return add(Option{std::move(name), std::move(help), "FILE", Arity::many, parse,
                    [&variable] { return show_list(variable); }, [&variable] { return variable; }});
}

Option& OptionSet::words(std::string name, Values& variable, std::string help) {
  return add(Option{std::move(name), std::move(help), "TEXT", Arity::many,
                    [&variable](const Values& values) { variable = split_at_commas(values); },
                    [&variable] { return show_list(variable); }});
}

template <class T>
Option& OptionSet::number(std::string name, T& variable, Bounds<T> bounds, std::string help) {
  Option& option = add(
      Option{std::move(name), std::move(help), std::is_integral_v<T> ? "N" : "X", Arity::one,
             [&, bounds](const Values& values) { variable = parse_number(values.back(), bounds); },
             [&, bounds] { return variable >= bounds.min ? fmt::to_string(variable) : ""; }});
  option.range = describe(bounds);
  return option;
}

template <class T>
Option& OptionSet::numbers(std::string name, std::vector<T>& variable, Bounds<T> bounds,
                           std::string help) {
  const auto parse = [&variable, bounds](const Values& values) {
    variable.clear();
    for (const auto& word : split_at_commas(values)) variable.push_back(parse_number(word, bounds));
  };
  Option& option = add(Option{std::move(name), std::move(help), std::is_integral_v<T> ? "N" : "X",
                              Arity::many, parse, [&variable] { return show_list(variable); }});
  option.range = describe(bounds);
  return option;
}

template Option& OptionSet::number(std::string, int&, Bounds<int>, std::string);
template Option& OptionSet::number(std::string, std::size_t&, Bounds<std::size_t>, std::string);
template Option& OptionSet::number(std::string, double&, Bounds<double>, std::string);
template Option& OptionSet::numbers(std::string, std::vector<std::size_t>&, Bounds<std::size_t>,
                                    std::string);
template Option& OptionSet::numbers(std::string, std::vector<double>&, Bounds<double>, std::string);

Option& OptionSet::choice(std::string name, const Values& names,
                          const std::function<void(const std::string&)>& assign,
                          const std::function<std::string()>& get, std::string help) {
  const auto set_checked = [names, assign](const Values& values) {
    const std::string word = to_lower(values.back());
    if (std::ranges::count(names, word) == 0) {
      throw bad_input("{} is not one of {}", quote(values.back()), fmt::join(names, ", "));
    }
    assign(word);
  };
  return add(Option{std::move(name), std::move(help), fmt::to_string(fmt::join(names, "|")),
                    Arity::one, set_checked, [get] { return show_text(get()); }});
}

}  // namespace rondo::options
