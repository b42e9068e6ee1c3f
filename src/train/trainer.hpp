// A training run as an object, for the command line and for other programs alike:
//
//     ctr::Trainer trainer;
//     trainer.options().set("train-data-path", {"clicks.txt"});
//     RunContext context;
//     const train::Result result = trainer.fit(context);
#pragma once

#include "options/command.hpp"
#include "train/job.hpp"

namespace rondo::train {

class Trainer : public options::Command {
 public:
  using Command::Command;

  /// Collective. Runs the command, and returns its summary and model. If the context is asked to
  /// stop, it saves a checkpoint and throws an `Error` with `ExitCode::stopped`.
  Result fit(RunContext& context, const comm::Communicator& world = comm::Communicator::alone()) {
    run(context, world);
    return result_;
  }

  bool saves_on_stop() const final { return true; }

 protected:
  /// Collective. Prepares the task, and has a `Job` run it.
  virtual Result train(const comm::Cluster& cluster) = 0;

 private:
  void execute(const comm::Cluster& cluster) final { result_ = train(cluster); }

  Result result_;
};

}  // namespace rondo::train
