// The options of one command. Each is declared once, with the variable that it sets, its range, its
// help, its group and its checks:
//
//     options.number("top-share", link.top_share, {1e-6, 1.0}, "The share of the weights to send")
//         .ineffective(without_sites);
//
// The variable's first value is the default. Flags, TOML keys, environment variables, `--help`,
// docs/options.md and what a resumed run must repeat are all derived from the declarations.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/outputs.hpp"

namespace rondo::options {

using Values = std::vector<std::string>;

template <class T>
struct Bounds {
  T min;
  T max;
};

inline constexpr std::size_t kMaxCount = 1'000'000'000'000;
inline constexpr Bounds<std::size_t> kBatchSizes{1, 1U << 24U};

/// A situation in which some options would have no effect.
struct Condition {
  std::function<bool()> holds;
  std::string text;                      ///< It completes "--name has no effect ...".
  const std::string* subject = nullptr;  ///< If it is set, it replaces "{}" in the text.
};

struct Option {
  enum class Arity { none, one, many };

  // A declaration calls these in a chain, to set the option's properties.

  Option& required() { return mark(is_required); }
  Option& positional() { return mark(is_positional); }
  /// Lists the option in the short `--help`.
  Option& common() { return mark(is_common); }
  /// Allows the ranks to have different values.
  Option& per_rank() { return mark(is_per_rank); }
  /// Keeps the option out of a run's settings.toml.
  Option& unsaved() { return mark(is_unsaved); }
  /// Gives a resumed run the earlier value, unless the user gives another.
  Option& inherited() { return mark(is_inherited); }
  /// Requires a resumed run to have the same value, which it inherits. Checkpoints store the value
  /// as text, which `value` supplies if it is given.
  Option& fixed(std::function<std::string()> value = {});
  /// Makes it an error to give the option while the condition holds.
  Option& ineffective(Condition condition) {
    conditions.push_back(std::move(condition));
    return *this;
  }

  /// Returns "--name", or just the name if it is positional.
  std::string spelling() const { return is_positional ? name : "--" + name; }

  std::string name;
  std::string help;
  std::string placeholder;  ///< It stands for the value in the help, as "PATH" does.
  Arity arity = Arity::one;
  /// Parses values into the variable, and throws if they are not allowed.
  std::function<void(const Values&)> set;
  /// Returns the variable's value in TOML, or an empty string if it is unset.
  std::function<std::string()> show;
  /// Returns the files that the command reads because of this option, if it names any.
  std::function<Values()> inputs{};

  std::string origin{};  ///< Where it was set, such as "--hidden" or "RONDO_HIDDEN".
  std::string group{};
  std::string range{};  ///< The numbers that it takes, as in "1 to 4096".
  std::function<std::string()> fixed_value{};
  std::optional<std::string> fixed_default{};  ///< It is unknown if there is a `fixed_value`.
  std::vector<Condition> conditions{};
  bool is_required = false;
  bool is_positional = false;
  bool is_common = false;
  bool is_per_rank = false;
  bool is_unsaved = false;
  bool is_fixed = false;
  bool is_inherited = false;
  bool is_given = false;     ///< Whether the user has set it, if only to false.
  bool is_restored = false;  ///< Whether it has its value from the run that is resumed.

 private:
  Option& mark(bool& property) {
    property = true;
    return *this;
  }
};

class OptionSet {
 public:
  /// `command` is what follows `rondo`, as in "ctr train".
  explicit OptionSet(std::string command) : command_(std::move(command)) {}
  // The declarations refer to this object.
  OptionSet(const OptionSet&) = delete;
  OptionSet& operator=(const OptionSet&) = delete;

  // Declaring options. The variables must outlive the set.

  /// Puts the options that follow under this heading of the help.
  void group(std::string title) { group_ = std::move(title); }

  Option& toggle(std::string name, bool& variable, std::string help);
  Option& text(std::string name, std::string& variable, std::string help);
  Option& words(std::string name, Values& variable, std::string help);
  /// Declares a path that the command reads, and that none of its outputs may replace.
  Option& path(std::string name, io::Path& variable, std::string help);
  Option& paths(std::string name, Values& variable, std::string help);
  /// Declares a file that the command writes.
  Option& output(std::string name, io::Path& variable, io::FileKind kind, std::string help);
  /// Declares a folder into which the command writes a set of files. Once the options are set,
  /// `list` names those, together with any that the command would remove.
  Option& output_folder(std::string name, io::Path& variable,
                        std::function<std::vector<io::Output>()> list, std::string help);
  /// Declares a size with a unit, as in 2GiB. A default of 0 means none.
  Option& bytes(std::string name, std::size_t& variable, std::string help);
  /// Declares a number of type `int`, `std::size_t` or `double`. A default below the bounds means
  /// "off".
  template <class T>
  Option& number(std::string name, T& variable, Bounds<T> bounds, std::string help);
  /// Declares a list of numbers of type `std::size_t` or `double`.
  template <class T>
  Option& numbers(std::string name, std::vector<T>& variable, Bounds<T> bounds, std::string help);

  /// Declares a choice among the keys of `meanings`, which sets the variable to that key's value.
  template <class T>
  Option& choice(std::string name, T& variable, std::map<std::string, T> meanings,
                 std::string help) {
    Values names;
    for (const auto& meaning : meanings) names.push_back(meaning.first);
    const auto get = [&variable, meanings]() -> std::string {
      for (const auto& meaning : meanings) {
        if (meaning.second == variable) return meaning.first;
      }
      return "";
    };
    const auto assign = [&variable, meanings](const std::string& word) {
      variable = meanings.at(word);
    };
    return choice(std::move(name), names, assign, get, std::move(help));
  }
  /// Declares a choice among registered entries, such as models or codecs, by their names.
  template <class Entry>
  Option& choice(std::string name, std::string& variable, std::span<const Entry> entries,
                 std::string help) {
    std::map<std::string, std::string> names;
    for (const Entry& entry : entries) names.emplace(entry.name, entry.name);
    return choice(std::move(name), variable, names, std::move(help));
  }

  /// Adds a function for `check` to call. It may throw if options do not go together, and may fill
  /// in the defaults that depend on other options.
  void add_check(std::function<void()> check) { checks_.push_back(std::move(check)); }

  // Setting, checking and reading options.

  const std::string& command() const { return command_; }
  const std::deque<Option>& all() const { return options_; }
  /// Returns the option of this name, or throws if there is none.
  Option& operator[](const std::string& name);

  /// Gives an option its values, as text. An error starts with `origin`, or else with the flag.
  void set(const std::string& name, const Values& values, const std::string& origin = "");
  /// Returns whether the user has set an option. A toggle that was set to false does not count.
  bool has(const std::string& name) const;
  /// Returns whether an option is still to be decided, since neither the user nor a resumed run
  /// has given it a value.
  bool is_open(const std::string& name) const;
  /// Sets an open option to a default that depends on the data. Returns the flag as a user would
  /// write it, after a space, or else empty text if that changed nothing.
  std::string suggest(const std::string& name, const std::string& value);
  /// Gives the open options the values of an earlier run, and then runs the checks again. The
  /// arguments are that run's `inherited_values` and `fixed_values`. A fixed option that neither
  /// has is newer than the run, and keeps its plain default.
  void inherit(const std::map<std::string, std::string>& inherited,
               const std::map<std::string, std::string>& fixed);
  /// Returns the condition that an option is, or is not, set.
  Condition with(const std::string& name) const;
  Condition without(const std::string& name) const;

  /// Throws if a required option is missing.
  void check_required() const;
  /// Runs the added checks, and then `refuse_ineffective`.
  void check();
  /// Throws if an option was given that would have no effect. Call it again when the conditions can
  /// tell more, as they can once the graph file is open.
  void refuse_ineffective() const;
  /// Throws unless the command may write all of its outputs without replacing an input. The result
  /// locks its output folder, if it has one.
  std::unique_ptr<io::FolderLock> claim_outputs() const;

  /// Returns a file for `--config` that repeats the command. Defaults stand in it as comments.
  /// `earlier` is this text of a run that is resumed. Its lines stay for the inherited options.
  std::string to_toml(std::string_view earlier = {}) const;
  /// Returns the same options by name, each with its value in TOML.
  std::map<std::string, std::string> saved_values() const;
  /// Returns the options that a resumed run inherits, with values that `set` takes.
  std::map<std::string, std::string> inherited_values() const;
  /// Returns the options that a resumed run must repeat, as in {"--batch-size", "1000"}.
  std::map<std::string, std::string> fixed_values() const;
  /// Returns their defaults in the same form, as far as those are known without the data.
  std::map<std::string, std::string> fixed_defaults() const;

  std::string config_path;  ///< The file that options were read from, if any.

 private:
  Option& add(Option option);
  const Option& at(const std::string& name) const;
  Option& choice(std::string name, const Values& names,
                 const std::function<void(const std::string&)>& assign,
                 const std::function<std::string()>& get, std::string help);

  std::string command_;
  std::string group_ = "Options";
  std::deque<Option> options_;
  std::vector<std::function<void()>> checks_;
  std::vector<std::function<std::vector<io::Output>()>> output_lists_;
  const io::Path* output_folder_ = nullptr;
};

/// Splits each value at its commas, so that "a, b" and "c" give "a", "b" and "c".
Values split_at_commas(const Values& values);

}  // namespace rondo::options
