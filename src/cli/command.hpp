// A command and its flags, as data. Each flag is bound to a variable whose first value is its
// default.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "io/outputs.hpp"

namespace rondo::cli {

using Values = std::vector<std::string>;

struct Flag {
  enum class Arity { none, one, many };

  std::string name;  ///< Without dashes.
  std::string help;
  std::string placeholder;
  Arity arity = Arity::one;
  /// Throws if the values are not allowed.
  std::function<void(const Values&)> set;
  /// The variable's value, in TOML. Empty if it has none.
  std::function<std::string()> show;
  /// The files that the command reads because of this flag, if it is a flag of paths.
  std::function<Values()> inputs{};

  bool is_required = false;
  bool is_positional = false;
  bool is_local = false;  ///< Ranks may differ in it.
  bool is_stored = true;  ///< In `to_toml`.
  bool is_given = false;
};

template <class T>
struct Bounds {
  T min;
  T max;
};

class Command {
 public:
  /// `group` is "ctr" for `rondo ctr train`, and may be empty.
  Command(std::string group, std::string name, std::string summary)
      : group_(std::move(group)), name_(std::move(name)), summary_(std::move(summary)) {}

  const std::string& group() const { return group_; }
  const std::string& name() const { return name_; }
  const std::string& summary() const { return summary_; }
  /// "rondo ctr train"
  std::string usage() const { return "rondo " + (group_.empty() ? name_ : group_ + " " + name_); }
  std::deque<Flag>& flags() { return flags_; }

  Flag& toggle(std::string name, bool& variable, std::string help);
  /// A path that the command reads, and that none of its outputs may replace.
  Flag& path(std::string name, io::Path& variable, std::string help);
  /// A file that the command writes.
  Flag& output(std::string name, io::Path& variable, io::FileKind kind, std::string help);
  /// A folder into which the command writes a set of files. `list` names them, once the flags are
  /// set, together with any that the command would remove.
  Flag& output_folder(std::string name, io::Path& variable,
                      std::function<std::vector<io::Output>()> list, std::string help);
  Flag& text(std::string name, std::string& variable, std::string help);
  Flag& paths(std::string name, Values& variable, std::string help);
  Flag& words(std::string name, Values& variable, std::string help);
  /// A size with a unit, as in 2GiB. 0 means none.
  Flag& bytes(std::string name, std::size_t& variable, std::string help);
  /// For `int`, `std::size_t` and `double`.
  template <class T>
  Flag& number(std::string name, T& variable, Bounds<T> bounds, std::string help);
  /// For `std::size_t` and `double`.
  template <class T>
  Flag& numbers(std::string name, std::vector<T>& variable, Bounds<T> bounds, std::string help);

  template <class T>
  Flag& choice(std::string name, T& variable, std::map<std::string, T> meanings, std::string help) {
    Values names;
    for (const auto& meaning : meanings) names.push_back(meaning.first);
    const auto get = [&variable, meanings]() -> std::string {
      for (const auto& meaning : meanings) {
        if (meaning.second == variable) return meaning.first;
      }
      return "";
    };
    const auto set = [&variable, meanings](const std::string& text) {
      variable = meanings.at(text);
    };
    return choice(std::move(name), names, set, get, std::move(help));
  }

  /// Whether the user set it, by any means. A toggle that was set to false does not count.
  bool has(const std::string& name) const;
  /// Throws if the flag was given although `is_futile`. `when` says in which case that is.
  void refuse_if(bool is_futile, const std::string& name, std::string_view when) const;
  /// A file for `--config` that repeats this command. Defaults stand in it as comments.
  std::string to_toml() const;
  /// The same flags by name, each with its value in TOML.
  std::map<std::string, std::string> stored_values() const;

  /// Collective. Throws unless all ranks run this command with the same flags.
  void require_agreement(const comm::Communicator& world) const;

  /// Throws unless the command may write all of its outputs. The result locks its output folder, if
  /// it has one.
  std::unique_ptr<io::FolderLock> claim_outputs() const;

  std::string config_path;  ///< The file that flags were read from, if any.
  /// Collective. Runs once the flags are set.
  std::function<void(const comm::Communicator& world)> action;
  /// The action saves its work on a signal, which otherwise ends the process at once.
  bool can_stop_early = false;

 private:
  Flag& choice(std::string name, const Values& names,
               const std::function<void(const std::string&)>& set,
               const std::function<std::string()>& get, std::string help);

  std::string group_;
  std::string name_;
  std::string summary_;
  std::deque<Flag> flags_;
  std::vector<std::function<std::vector<io::Output>()>> output_lists_;
  const io::Path* output_folder_ = nullptr;
};

using Commands = std::deque<Command>;

/// "a,b" and "c" give "a", "b" and "c".
Values split_at_commas(const Values& values);

}  // namespace rondo::cli
