// Launchers describe a job in environment variables, which every descendant inherits. So a variable
// alone does not make a process a rank: a command in a shell that srun started has srun's
// variables, and so has a batch job that was submitted from that shell.
#include "comm/launch.hpp"

#include <charconv>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>

#include <fmt/format.h>
#include <unistd.h>

namespace rondo::comm {
namespace {

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Returns the integer in an environment variable, or nothing if there is none.
std::optional<int> number_in(const char* name) {
  const std::string_view text = variable(name);
  int number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

/// Returns whether an interactive shell runs this process, as opposed to srun or a script that srun
/// runs. Such a shell has a terminal and uses job control. It gives each command a process group of
/// its own, except a command substitution, which it makes ignore the terminal's stop signal
/// instead.
bool is_under_interactive_shell() {
  if (!std::ifstream("/dev/tty")) return false;
  struct sigaction on_stop {};
  sigaction(SIGTSTP, nullptr, &on_stop);
  return getpgrp() != getsid(0) || on_stop.sa_handler == SIG_IGN;
}

/// Returns whether the Slurm task that this process belongs to is a batch script. No variable tells
/// that, but the task's parent has a title such as "slurmstepd: [36.batch]".
bool is_in_batch_script() {
  const std::optional<int> task = number_in("SLURM_TASK_PID");
  if (!task) return false;
  std::ifstream status(fmt::format("/proc/{}/status", *task));
  std::string parent;
  for (std::string word; parent.empty() && status >> word;) {
    if (word == "PPid:") status >> parent;
  }
  std::ifstream command_line(fmt::format("/proc/{}/cmdline", parent));
  std::string title;
  std::getline(command_line, title, '\0');
  return title.starts_with("slurmstepd") && title.find(".batch") != std::string::npos;
}

/// Describes a launch whose processes can reach each other through MPI.
Launch connected(std::optional<int> size, bool is_by_mpirun = false) {
  return {size == 1 ? Launch::Kind::alone : Launch::Kind::ranks, size, is_by_mpirun};
}

}  // namespace

Launch Launch::detect() {
  // Inside a Slurm job, mpirun starts its daemons with srun, so its own variable comes first.
  if (const auto size = number_in("OMPI_COMM_WORLD_SIZE")) return connected(size, true);
  // Slurm's task count does not apply to this process if another launcher, an interactive shell or
  // a batch script stands between the two.
  const bool has_pmix = !variable("PMIX_RANK").empty();
  const std::string_view pmix_job = variable("PMIX_NAMESPACE");
  const bool is_other_launcher = !pmix_job.empty() && !pmix_job.starts_with("slurm.");
  const std::optional<int> tasks =
      is_other_launcher ? std::nullopt : number_in("SLURM_STEP_NUM_TASKS");
  if (tasks && (is_under_interactive_shell() || is_in_batch_script())) return {};
  if (const std::optional<int> size = number_in("PMI_SIZE")) return connected(size);
  if (has_pmix || !variable("PMI_RANK").empty()) return connected(tasks);
  return tasks > 1 ? Launch{Kind::unconnected, tasks} : Launch{};
}

}  // namespace rondo::comm
