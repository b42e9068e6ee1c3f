// Runs any command on behalf of another program, with tables from that program's memory.
#pragma once

#include "binding/job.hpp"
#include "core/run_context.hpp"
#include "io/json.hpp"

namespace rondo::binding {

class Run final : Listener {
 public:
  /// Receives a "log", a "status", an "output" or a "validation", as `Listener` describes them.
  /// For the last, a result other than 0 ends the run.
  using Callback = int (*)(const char* kind, const char* text, std::size_t size);

  explicit Run(Callback callback) : callback_(callback) {}

  RunContext& context() { return context_; }

  /// Runs a command once, alone if `job` is null. `arguments` are as for `apply_settings`. The
  /// options in `per_rank` may differ between the ranks.
  void execute(const std::string& command,
               const std::map<std::string, std::vector<std::string>>& arguments,
               std::span<const std::string> per_rank, Job* job);

 private:
  void on_log(std::string_view line) override { send("log", line); }
  void on_status(std::string_view text) override { send("status", text); }
  void on_output(std::string_view text) override { send("output", text); }
  bool on_validation(std::string_view json) override { return send("validation", json) != 0; }
  int send(const char* kind, std::string_view text) {
    return callback_(kind, text.data(), text.size());
  }

  Callback callback_;
  RunContext context_{this};
};

/// Returns the declarations of the program's commands and their options.
io::Json describe_commands();

}  // namespace rondo::binding
