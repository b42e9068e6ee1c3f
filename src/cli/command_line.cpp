#include "cli/command_line.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "options/help.hpp"
#include "options/settings.hpp"

namespace rondo::cli {
namespace {

using options::Option;
using Arity = Option::Arity;
using Commands = std::vector<commands::Entry>;

constexpr const char* kFooter =
    "A flag may also come from a variable such as RONDO_BATCH_SIZE. In a name, _ and - are the "
    "same.";

constexpr const char* kReferenceIntroduction = R"(# Options

This page lists the flags of every command. `rondo COMMAND --help` shows the common ones, and `--help-all` all of them.

    rondo ctr train --help

Each flag can also be set by a variable such as `RONDO_BATCH_SIZE`, or in a TOML file that `--config` names; [Commands](commands.md) has the rules.
"Fixed on resume" means that `--resume` refuses a value other than the one that the run began with.
The page is generated from the options' declarations, by `rondo --help-all > docs/options.md`.
)";

/// Adds a command to the parser, below its group if it has one.
CLI::App* add_to_parser(CLI::App& root, const commands::Entry& entry) {
  const std::map<std::string, std::string> groups{{"ctr", "Click-through-rate models"},
                                                  {"gnn", "Graph neural networks"},
                                                  {"site", "Train across data centres"},
                                                  {"bench", "Measure this machine"}};
  const std::vector<std::string_view> words = split_at(entry.name(), " ");
  CLI::App* parent = &root;
  if (const std::string group(words.front()); words.size() > 1) {
    const auto found =
        root.get_subcommands([&](CLI::App* app) { return app->get_name() == group; });
    parent = found.empty() ? root.add_subcommand(group, groups.at(group)) : found.front();
  }
  CLI::App* app = parent->add_subcommand(std::string(words.back()), entry.summary);
  for (const Option& option : entry.command->options().all()) {
    CLI::Option* added = option.arity == Arity::none ? app->add_flag(option.spelling())
                                                     : app->add_option(option.spelling());
    added->take_all();
    if (option.arity == Arity::many) added->expected(1, -1)->allow_extra_args();
  }
  app->add_option("--config")->take_all();
  return app;
}

/// Returns the values that the parser has found for a command's options, by name.
std::map<std::string, options::Values> arguments_of(const CLI::App& app,
                                                    const options::OptionSet& options) {
  std::map<std::string, options::Values> arguments;
  const auto take = [&](const std::string& name, const std::string& spelling, Arity arity) {
    const CLI::Option* parsed = app.get_option(spelling);
    if (arity != Arity::many && parsed->count() > 1) {
      throw bad_input("{} is given {} times, but takes {}; give it once", spelling, parsed->count(),
                      arity == Arity::one ? "one value" : "no value");
    }
    if (parsed->count() > 0) arguments[name] = parsed->results();
  };
  take("config", "--config", Arity::one);
  for (const Option& option : options.all()) take(option.name, option.spelling(), option.arity);
  return arguments;
}

/// Returns the words that name the chosen command, or as much of one as the arguments have.
std::string usage_of(const CLI::App& root) {
  std::string words = "rondo";
  for (const CLI::App* app = &root; !app->get_subcommands().empty();) {
    app = app->get_subcommands().front();
    words += " " + app->get_name();
  }
  return words;
}

std::string help_of(const CLI::App& root, const Commands& commands, options::Listing listing) {
  const std::string usage = usage_of(root);
  std::string help = root.help();
  std::string examples;
  for (const commands::Entry& entry : commands) {
    const std::string words = "rondo " + entry.name();
    if (words == usage) {
      help = fmt::format("{}\nUsage: {} [OPTIONS]\n{}\n", entry.summary, usage,
                         options::help_text(entry.command->options(), listing));
    }
    if (words.starts_with(usage)) examples += fmt::format("  {} {}\n", words, entry.example);
  }
  return fmt::format("{}{}\n\nExamples:\n{}", help, kFooter, examples);
}

std::string reference_page(const Commands& commands) {
  std::string page = kReferenceIntroduction;
  for (const commands::Entry& entry : commands) {
    page += fmt::format("\n## rondo {}\n\n{}.\n{}", entry.name(), entry.summary,
                        options::reference_tables(entry.command->options()));
  }
  return page;
}

}  // namespace

Request parse_command_line(std::vector<std::string> arguments) {
  CLI::App root(
      "Trains click models and graph networks on clusters. Run it alone, or under mpirun or "
      "srun.",
      "rondo");
  root.set_version_flag("--version", version());
  root.set_help_all_flag("--help-all", "Print all flags; without a command, as Markdown");
  root.require_subcommand(0, 1);
  Commands commands = commands::make_all();
  std::vector<CLI::App*> apps;
  for (const commands::Entry& entry : commands) apps.push_back(add_to_parser(root, entry));

  for (std::string& argument : arguments) {
    const auto name_end = std::ranges::find(argument, '=');
    if (argument.starts_with("--")) std::replace(argument.begin(), name_end, '_', '-');
  }
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    root.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return {nullptr, help_of(root, commands, options::Listing::common)};
  } catch (const CLI::CallForAllHelp&) {
    if (root.get_subcommands().empty()) return {nullptr, reference_page(commands)};
    return {nullptr, help_of(root, commands, options::Listing::all)};
  } catch (const CLI::CallForVersion& version) {
    return {nullptr, fmt::format("{}\n", version.what())};
  } catch (const CLI::ExtrasError&) {
    const std::string usage = usage_of(root);
    throw bad_input("`{}` does not take {}; see `{} --help-all`", usage,
                    quote(root.remaining(true).at(0)), usage);
  } catch (const CLI::ParseError& error) {
    throw bad_input("{}; see `{} --help`", error.what(), usage_of(root));
  }

  for (std::size_t i = 0; i < apps.size(); ++i) {
    if (!apps[i]->parsed()) continue;
    options::OptionSet& options = commands[i].command->options();
    options::apply_settings(options, arguments_of(*apps[i], options));
    return {std::move(commands[i].command), ""};
  }
  throw bad_input("name a command\n\n{}", root.help());
}

}  // namespace rondo::cli
