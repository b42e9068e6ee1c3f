#include "binding/run.hpp"

#include <nlohmann/json.hpp>

#include "binding/tools.hpp"
#include "comm/collectives.hpp"
#include "commands/commands.hpp"
#include "core/hash.hpp"
#include "io/array_file.hpp"
#include "options/settings.hpp"

namespace rondo::binding {
namespace {

using Arguments = std::map<std::string, options::Values>;

/// Returns the command with its options set. Only the program's commands heed RONDO_ variables.
std::unique_ptr<options::Command> prepare(const std::string& name, const Arguments& arguments) {
  for (std::unique_ptr<options::Command>& tool : make_tools()) {
    if (tool->options().command() != name) continue;
    for (const auto& [option, values] : arguments) tool->options().set(option, values);
    return std::move(tool);
  }
  for (commands::Entry& entry : commands::make_all()) {
    if (entry.name() != name) continue;
    options::apply_settings(entry.command->options(), arguments);
    return std::move(entry.command);
  }
  throw failure("there is no command `rondo {}`", name);
}

/// Collective. Each rank of a script imports its own graph file, and only a host's first is read.
void require_same_graph(const comm::Communicator& world, const io::Path& path) {
  if (world.size() == 1) return;
  std::string digest;
  comm::together(world,
                 [&] { digest = is_directory(path) ? "" : io::ArrayFileReader(path).digest(); });
  comm::require_same(world, world, hash_text(digest), [&] {
    return bad_input("rank {} has another graph than rank 0; all need the same", world.rank());
  });
}

}  // namespace

void Run::execute(const std::string& command, const Arguments& arguments,
                  std::span<const std::string> per_rank, Job* job) {
  const RunContext::Scope scope(context_);
  const auto work = [&](const comm::Communicator& world) {
    std::unique_ptr<options::Command> prepared;
    comm::together(world, [&] { prepared = prepare(command, arguments); });
    for (const std::string& name : per_rank) prepared->options()[name].per_rank();
    if (std::ranges::count(per_rank, "graph") > 0)
      require_same_graph(world, arguments.at("graph")[0]);
    // The program ends its process to interrupt such a command, which a library must not do.
    std::optional<stop::Interruptible> unsaved;
    if (!prepared->saves_on_stop()) unsaved.emplace("before it had finished");
    prepared->run(context_, world);
  };
  job != nullptr ? job->run(work) : work(comm::Communicator::alone());
}

io::Json describe_commands() {
  io::Json all = io::Json::object();
  for (const commands::Entry& entry : commands::make_all()) {
    for (const options::Option& option : entry.command->options().all()) {
      all[entry.name()].push_back({{"name", option.name},
                                   {"help", option.help},
                                   {"placeholder", option.placeholder},
                                   {"is_list", option.arity == options::Option::Arity::many},
                                   {"default", option.show()},
                                   {"range", option.range}});
    }
  }
  return all;
}

}  // namespace rondo::binding
