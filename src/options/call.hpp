// Makes a command of a function and a struct of options. A function `declare(OptionSet&, Options&)`
// must stand in the struct's namespace.
#pragma once

#include "comm/collectives.hpp"
#include "options/command.hpp"

namespace rondo::options {

template <class Options>
class Call final : public Command {
 public:
  /// Makes a command whose function runs on all ranks, after their threads have been started.
  Call(std::string name, void (*function)(const comm::Cluster&, const Options&))
      : Command(std::move(name)), function_(function) {
    declare(options(), values_);
    declare_cluster_options();
  }

  /// Makes a command whose function runs on rank 0 only. `values` are the options' defaults.
  Call(std::string name, void (*function)(const Options&), Options values = {})
      : Command(std::move(name)),
        values_(std::move(values)),
        function_([function](const comm::Cluster& cluster, const Options& given) {
          comm::on_root(cluster.world, [&] { function(given); });
        }) {
    declare(options(), values_);
  }

 private:
  void execute(const comm::Cluster& cluster) override { function_(cluster, values_); }

  Options values_;
  std::function<void(const comm::Cluster&, const Options&)> function_;
};

template <class Options, class... Arguments>
std::unique_ptr<Command> call(std::string name, Arguments... arguments) {
  return std::make_unique<Call<Options>>(std::move(name), arguments...);
}

}  // namespace rondo::options
