#include "options/settings.hpp"

#include <cstdlib>
#include <optional>

#include <toml++/toml.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/toml.hpp"

namespace rondo::options {
namespace {

/// The limit is generous, because a run's settings.toml may list a hundred thousand files.
constexpr std::size_t kMaxBytes = 16U << 20U;

std::string text_of(const toml::node& node, const std::string& origin) {
  if (const auto* text = node.as_string()) return io::restore_raw_bytes(text->get());
  if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  if (const auto* truth = node.as_boolean()) return fmt::to_string(truth->get());
  throw bad_input("{}: expected text, a number, true, false or a list; the file has no sections",
                  origin);
}

/// The values that the user has given for an option, and their origin for error messages.
struct Setting {
  std::string origin;
  Values values;
};

/// Returns the keys of a flat TOML file by the names of their options.
std::map<std::string, Setting> read_config_file(const io::Path& path) {
  const io::File file = io::File::open(path);
  if (!file.is_regular() || file.size() > kMaxBytes) {
    throw bad_input("{}: a config file must be a plain file of at most 16 MiB", path.string());
  }
  const std::string text = file.read_text(0, file.size());
  io::check_toml_keys(text, path);
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw bad_input("{}:{}: {}", path.string(), error.source().begin.line, error.description());
  }

  std::map<std::string, Setting> settings;
  for (const auto& [key, node] : table) {
    Setting setting{fmt::format("{}:{}: {}", path.string(), key.source().begin.line, key.str()),
                    {}};
    if (const toml::array* list = node.as_array()) {
      for (const toml::node& item : *list) setting.values.push_back(text_of(item, setting.origin));
    } else {
      setting.values.push_back(text_of(node, setting.origin));
    }
    const std::string name = replace_all(to_lower(key.str()), "_", "-");
    if (!settings.emplace(name, setting).second)
      throw bad_input("{}: is set twice", setting.origin);
  }
  return settings;
}

std::optional<Setting> from_environment(const std::string& name, bool is_list) {
  std::string variable = "RONDO_" + replace_all(name, "-", "_");
  std::ranges::transform(variable, variable.begin(),
                         [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return Setting{variable, is_list ? split_at_commas({value}) : Values{value}};
}

}  // namespace

void apply_settings(OptionSet& options, const std::map<std::string, Values>& arguments) {
  std::optional<Setting> config = from_environment("config", /*is_list=*/false);
  if (arguments.contains("config")) config = {"--config", arguments.at("config")};
  std::map<std::string, Setting> settings;
  if (config) settings = read_config_file(options.config_path = config->values.front());

  for (const Option& option : options.all()) {
    const auto variable = from_environment(option.name, option.arity == Option::Arity::many);
    if (arguments.contains(option.name)) {
      settings[option.name] = {option.spelling(), arguments.at(option.name)};
    } else if (variable && !option.is_positional) {
      settings[option.name] = *variable;
    }
  }
  for (const auto& [name, setting] : settings) options.set(name, setting.values, setting.origin);
}

}  // namespace rondo::options
