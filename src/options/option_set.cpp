#include "options/option_set.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/run_files.hpp"

namespace rondo::options {
namespace {

/// Returns the value for a run's settings.toml, or empty text if the option has no line there.
std::string saved_value(const Option& option) {
  if (option.is_unsaved) return "";
  const std::string value = option.show();
  return value.empty() && option.is_given && option.arity == Option::Arity::none ? "false" : value;
}

/// Returns a value as checkpoints store it: "on" or "off", a bare word, or "400,400".
std::string plain_value(const Option& option) {
  std::string value = option.show();
  if (option.arity == Option::Arity::none) return value.empty() ? "off" : "on";
  std::erase_if(value, [](char c) { return c == '"' || c == '[' || c == ']' || c == ' '; });
  return value;
}

/// Returns the line of a resumed run's settings.toml that sets an option, if the option is
/// inherited from that run and still has an effect. Otherwise it returns empty text.
std::string_view inherited_line(const Option& option, std::string_view toml) {
  const auto holds = [](const Condition& condition) { return condition.holds(); };
  const std::size_t start = toml.find(fmt::format("\n{} = ", option.name));
  if (!option.is_restored || start == std::string_view::npos) return {};
  if (std::ranges::any_of(option.conditions, holds)) return {};
  toml.remove_prefix(start + 1);
  return toml.substr(0, toml.find('\n'));
}

}  // namespace

Option& Option::fixed(std::function<std::string()> value) {
  fixed_value = std::move(value);
  if (!fixed_value) fixed_default = plain_value(*this);
  return mark(is_fixed).inherited();
}

Option& OptionSet::add(Option option) {
  option.group = group_;
  return options_.emplace_back(std::move(option));
}

Option& OptionSet::operator[](const std::string& name) {
  const auto found = std::ranges::find(options_, name, &Option::name);
  if (found == options_.end()) throw bad_input("`rondo {}` has no such flag", command_);
  return *found;
}

void OptionSet::set(const std::string& name, const Values& values, const std::string& origin) {
  const std::string place = origin.empty() ? "--" + name : origin;
  try {
    Option& option = (*this)[name];
    if (values.empty()) throw bad_input("the list is empty");
    if (values.size() > 1 && option.arity != Option::Arity::many)
      throw bad_input("takes one value");
    option.set(values);
    option.is_given = true;
    option.origin = place;
  } catch (const Error& error) {
    throw bad_input("{}: {}", place, error.what());
  }
}

const Option& OptionSet::at(const std::string& name) const {
  return options_.at(std::ranges::find(options_, name, &Option::name) - options_.begin());
}

bool OptionSet::has(const std::string& name) const {
  return at(name).is_given && !at(name).show().empty();
}

bool OptionSet::is_open(const std::string& name) const {
  return !at(name).is_given && !at(name).is_restored;
}

std::string OptionSet::suggest(const std::string& name, const std::string& value) {
  if (!is_open(name)) return "";
  Option& option = (*this)[name];
  const std::string before = option.show();
  option.set({value});
  if (option.show() == before) return "";
  if (option.arity != Option::Arity::none) return fmt::format(" --{} {}", name, value);
  return fmt::format(" --{}{}", name, before.empty() ? "" : "=false");
}

void OptionSet::inherit(const std::map<std::string, std::string>& inherited,
                        const std::map<std::string, std::string>& fixed) {
  for (Option& option : options_) {
    if (!option.is_inherited || option.is_given) continue;
    option.is_restored = true;
    // A `fixed_value` describes the option, and is not a value that the option takes.
    const auto& values =
        inherited.contains(option.spelling()) || option.fixed_value ? inherited : fixed;
    const auto found = values.find(option.spelling());
    if (found == values.end() || found->second.empty()) continue;
    try {
      option.set({found->second});
    } catch (const Error& error) {
      throw bad_input("cannot resume with the checkpoint's {}: {}", option.spelling(),
                      error.what());
    }
  }
  check();
}

Condition OptionSet::with(const std::string& name) const {
  return {[this, name] { return has(name); }, "with --" + name};
}

Condition OptionSet::without(const std::string& name) const {
  return {[this, name] { return !has(name); }, "without --" + name};
}

void OptionSet::check_required() const {
  for (const Option& option : options_) {
    if (option.is_required && !option.is_given)
      throw bad_input("{} is required; see `rondo {} --help`", option.spelling(), command_);
  }
}

void OptionSet::check() {
  for (const auto& added : checks_) added();
  refuse_ineffective();
}

void OptionSet::refuse_ineffective() const {
  for (const Option& option : options_) {
    for (const auto& [holds, text, subject] : option.conditions) {
      if (!has(option.name) || !holds()) continue;
      const bool is_flag = option.origin == option.spelling();
      throw bad_input("--{} has no effect {}{}", option.name,
                      subject == nullptr ? text : replace_all(text, "{}", *subject),
                      is_flag ? "" : " (it is set by " + option.origin + ")");
    }
  }
}

std::unique_ptr<io::FolderLock> OptionSet::claim_outputs() const {
  std::unique_ptr<io::FolderLock> lock;
  if (output_folder_ != nullptr) {
    const std::string verb = command_.substr(command_.find(' ') + 1);
    lock = std::make_unique<io::FolderLock>(*output_folder_, verb);
  }
  Values inputs{config_path};
  for (const Option& option : options_) {
    if (option.inputs) std::ranges::copy(option.inputs(), std::back_inserter(inputs));
  }
  std::vector<io::Output> outputs;
  for (const auto& list : output_lists_) std::ranges::copy(list(), std::back_inserter(outputs));
  io::check_outputs(outputs, inputs);
  return lock;
}

std::string OptionSet::to_toml(std::string_view earlier) const {
  std::string toml = fmt::format("{}{} --config THIS_FILE\n", io::kSettingsMark, command_);
  for (const Option& option : options_) {
    if (const std::string_view line = inherited_line(option, earlier); !line.empty()) {
      toml += fmt::format("{}\n", line);
    } else if (const std::string value = saved_value(option); !value.empty()) {
      toml += fmt::format("{}{} = {}\n", option.is_given ? "" : "# ", option.name, value);
    }
  }
  return toml;
}

std::map<std::string, std::string> OptionSet::saved_values() const {
  std::map<std::string, std::string> values;
  for (const Option& option : options_) {
    if (const std::string value = saved_value(option); !value.empty()) values[option.name] = value;
  }
  return values;
}

std::map<std::string, std::string> OptionSet::inherited_values() const {
  std::map<std::string, std::string> values;
  for (const Option& option : options_) {
    if (option.is_inherited) values[option.spelling()] = plain_value(option);
  }
  return values;
}

std::map<std::string, std::string> OptionSet::fixed_values() const {
  std::map<std::string, std::string> values;
  for (const Option& option : options_) {
    if (option.is_fixed)
      values[option.spelling()] = option.fixed_value ? option.fixed_value() : plain_value(option);
  }
  return values;
}

std::map<std::string, std::string> OptionSet::fixed_defaults() const {
  std::map<std::string, std::string> values;
  for (const Option& option : options_) {
    if (option.fixed_default) values[option.spelling()] = *option.fixed_default;
  }
  return values;
}

}  // namespace rondo::options
