#include "cli/command_line.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include <CLI/CLI.hpp>

#include "cli/config_file.hpp"
#include "cli/examples.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo::cli {
namespace {

using Arity = Flag::Arity;

const std::map<std::string, std::string> kGroups{{"ctr", "Click-through-rate models"},
                                                 {"gnn", "Graph neural networks"},
                                                 {"bench", "Measure this machine"}};

std::string spelling(const Flag& flag) { return flag.is_positional ? flag.name : "--" + flag.name; }

void declare(CLI::App& app, const Flag& flag) {
  std::string help = flag.help;
  if (flag.is_required) help += " (required)";
  if (const std::string value = flag.show(); !value.empty()) help += " (default " + value + ")";
  if (flag.arity == Arity::none) {
    app.add_flag(spelling(flag))->description(help)->take_all();
    return;
  }
  CLI::Option* option = app.add_option(spelling(flag))->description(help);
  option->type_name(flag.placeholder)->take_all();
  if (flag.arity == Arity::many) option->expected(1, -1)->allow_extra_args();
}

CLI::App* declare(CLI::App& root, Command& command) {
  CLI::App* parent = &root;
  if (!command.group().empty()) {
    const auto is_group = [&](CLI::App* app) { return app->get_name() == command.group(); };
    const std::vector<CLI::App*> found = root.get_subcommands(is_group);
    parent = found.empty() ? root.add_subcommand(command.group(), kGroups.at(command.group()))
                           : found.front();
  }
  CLI::App* app = parent->add_subcommand(command.name(), command.summary());
  for (const Flag& flag : command.flags()) declare(*app, flag);
  app->add_option("--config")
      ->description("Read flags from a TOML file")
      ->type_name("FILE")
      ->take_all();
  return app;
}

std::optional<Setting> from_arguments(const CLI::App& app, const std::string& spelled,
                                      Arity arity) {
  const CLI::Option* option = app.get_option(spelled);
  if (option->count() == 0) return std::nullopt;
  if (arity != Arity::many && option->count() > 1) {
    throw bad_input("{} is given {} times, but takes {}; give it once", spelled, option->count(),
                    arity == Arity::one ? "one value" : "no value");
  }
  return Setting{spelled, option->results()};
}

std::optional<Setting> from_environment(const std::string& name, Arity arity) {
  std::string variable = "RONDO_" + replace_all(name, "-", "_");
  std::ranges::transform(variable, variable.begin(),
                         [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return Setting{variable, arity == Arity::many ? split_at_commas({value}) : Values{value}};
}

void apply(Flag& flag, const Setting& setting) {
  try {
    if (setting.values.empty()) throw bad_input("the list is empty");
    if (setting.values.size() > 1 && flag.arity != Arity::many) throw bad_input("takes one value");
    flag.set(setting.values);
    flag.is_given = true;
  } catch (const Error& error) {
    throw bad_input("{}: {}", setting.origin, error.what());
  }
}

void set_flags(Command& command, const CLI::App& app, const std::string& usage) {
  std::optional<Setting> config = from_arguments(app, "--config", Arity::one);
  if (!config) config = from_environment("config", Arity::one);
  std::map<std::string, Setting> in_file;
  if (config) {
    command.config_path = config->values.front();
    in_file = read_config_file(command.config_path);
  }
  for (const auto& [name, setting] : in_file) {
    if (std::ranges::count(command.flags(), name, &Flag::name) > 0) continue;
    throw bad_input("{}: `{}` has no such flag", setting.origin, usage);
  }

  for (Flag& flag : command.flags()) {
    std::optional<Setting> setting = from_arguments(app, spelling(flag), flag.arity);
    if (!setting && !flag.is_positional) setting = from_environment(flag.name, flag.arity);
    if (!setting && in_file.contains(flag.name)) setting = in_file.at(flag.name);
    if (setting) apply(flag, *setting);
    if (flag.is_required && !flag.is_given) {
      throw bad_input("{} is required; see `{} --help`", spelling(flag), usage);
    }
  }
}

/// The words that name the chosen command, or as much of one as the arguments have.
std::string usage_of(const CLI::App& root) {
  std::string words = "rondo";
  for (const CLI::App* app = &root; !app->get_subcommands().empty();) {
    app = app->get_subcommands().front();
    words += " " + app->get_name();
  }
  return words;
}

}  // namespace

Request parse_command_line(Commands& commands, std::vector<std::string> arguments) {
  CLI::App root(
      "Trains click models and graph networks on CPU clusters. Run it alone, or under mpirun or "
      "srun.",
      "rondo");
  root.set_version_flag("--version", version());
  root.require_subcommand(0, 1);
  root.get_formatter()->column_width(36);
  root.footer(
      "A flag may also come from a variable such as RONDO_BATCH_SIZE, or from --config.\n"
      "In a flag's name, _ and - are the same.");
  std::vector<CLI::App*> apps;
  for (Command& command : commands) apps.push_back(declare(root, command));

  for (std::string& argument : arguments) {
    const auto name_end = std::ranges::find(argument, '=');
    if (argument.starts_with("--")) std::replace(argument.begin(), name_end, '_', '-');
  }
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    root.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return {nullptr, root.help() + list_examples(commands, usage_of(root))};
  } catch (const CLI::CallForVersion& version) {
    return {nullptr, fmt::format("{}\n", version.what())};
  } catch (const CLI::ExtrasError&) {
    const std::string usage = usage_of(root);
    throw bad_input("`{}` does not take {}; see `{} --help`", usage,
                    quote(root.remaining(true).at(0)), usage);
  } catch (const CLI::ParseError& error) {
    throw bad_input("{}; see `{} --help`", error.what(), usage_of(root));
  }

  for (std::size_t i = 0; i < apps.size(); ++i) {
    if (!apps[i]->parsed()) continue;
    set_flags(commands[i], *apps[i], usage_of(root));
    return {&commands[i], ""};
  }
  throw bad_input("name a command\n\n{}", root.help());
}

}  // namespace rondo::cli
