// The base class of all commands. A command declares its options in its constructor, and `run`
// checks them and does the work. The command line and other programs use it in the same way.
#pragma once

#include "comm/cluster.hpp"
#include "core/run_context.hpp"
#include "options/option_set.hpp"

namespace rondo::options {

class Command {
 public:
  /// `name` is what follows `rondo`, as in "ctr train".
  explicit Command(std::string name) : options_(std::move(name)) {}
  virtual ~Command() = default;

  OptionSet& options() { return options_; }
  /// Returns whether the command saves its work and throws when its context is asked to stop. Other
  /// commands ignore such a request.
  virtual bool saves_on_stop() const { return false; }

  /// Collective. Checks the options, which must be the same on all ranks, and does the work, once.
  /// It returns or throws, and leaves the calling thread's OpenMP and floating-point settings as
  /// they were. With the default `world`, it makes no MPI call.
  ///
  /// A context keeps its stop request and its log file, so give each command a new one. Inside
  /// `comm::Session::run`, pass the one that was current when that began, which its watchdog uses.
  void run(RunContext& context, const comm::Communicator& world = comm::Communicator::alone());

 protected:
  /// Declares the options for ranks and threads. A command that leaves them out starts no threads.
  void declare_cluster_options();
  /// Collective. Does the work, once the options have passed their checks.
  virtual void execute(const comm::Cluster& cluster) = 0;

 private:
  OptionSet options_;
  std::optional<comm::ClusterOptions> cluster_options_;
  bool has_run_ = false;
};

}  // namespace rondo::options
