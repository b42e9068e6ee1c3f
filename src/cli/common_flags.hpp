// Flags that several commands share.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "cli/command.hpp"
#include "comm/cluster.hpp"
#include "train/job.hpp"

namespace rondo::cli {

inline constexpr std::size_t kMaxCount = 1'000'000'000'000;
inline constexpr Bounds<std::size_t> kBatchSizes{1, 1U << 24U};

/// For `Command::choice` among models, codecs or the like, by name.
template <class Entry>
std::map<std::string, std::string> names_in(std::span<const Entry> entries) {
  std::map<std::string, std::string> names;
  for (const Entry& entry : entries) names.emplace(entry.name, entry.name);
  return names;
}

/// Adds the flags about ranks and threads. The command runs `check`, if any, then joins the cluster
/// and runs `work`.
void run_on_cluster(Command& command, std::function<void()> check,
                    std::function<void(const comm::Cluster&)> work);

void add_precision_flag(Command& command, std::optional<Precision>& precision);

/// Once they are set, call `check_reduce_flags`.
void add_reduce_flags(Command& command, comm::ReduceOptions& options);
void check_reduce_flags(const Command& command, const comm::ReduceOptions& options);

/// The flags of every `train`. Once they are set, call `settle_training_flags`.
void add_training_flags(Command& command, train::Options& options);
void settle_training_flags(const Command& command, train::Options& options);

// Those two call these.
void add_site_flags(Command& command, train::Options& options);
void settle_site_flags(const Command& command, train::Options& options);
bool names_sites(const Command& command);

/// Adds `--output` to a command that prints a line for each row or node. Once the flags are set,
/// call `check_rows_output`.
void add_rows_output(Command& command, io::Path& path);
/// Collective. Throws if the rows would pass through a launcher that could lose them unnoticed.
void check_rows_output(const comm::Communicator& world, const io::Path& path);

/// Warns if the scores of a `test` would. Those are quick to compute again, and Slurm jobs print
/// them.
void check_scores_output(const comm::Communicator& world, const io::Path& summary_path);

/// Adds `freeze` to the group "ctr" or "gnn".
void add_freeze(Commands& commands, const std::string& group);

// Each adds one family of commands.
void add_ctr_commands(Commands& commands);
void add_graph_file_commands(Commands& commands);
void add_gnn_commands(Commands& commands);
void add_tool_commands(Commands& commands);

}  // namespace rondo::cli
