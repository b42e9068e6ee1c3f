#include "bench/allreduce.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/timer.hpp"
#include "io/text_output.hpp"

namespace rondo::bench {
namespace {

/// The two all-reduces alternate this many times, so that the machine's noise affects both alike.
constexpr std::size_t kTurns = 9;

using Call = std::function<void()>;

/// Element i of a rank is `pattern(i) * weight(rank)`. Both are small whole numbers, so that sums
/// are exact in any order. The period is a prime, so that a misplaced chunk shows.
float pattern(std::size_t i) { return static_cast<float>(i % 251 + 1); }
float weight(int rank) { return static_cast<float>(rank % 3 + 1); }

/// Collective. Fills `values`, sums them with `call`, and throws on all ranks if any rank finds a
/// relative error above `tolerance`.
void verify(const comm::Communicator& comm, std::span<float> values, const Call& call,
            const std::string& name, double tolerance) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = pattern(i) * weight(comm.rank());
  call();
  const auto total_weight = comm::sum<double>(comm, weight(comm.rank()));
  comm::together(comm, [&] {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double expected = pattern(i) * total_weight;
      if (std::abs(values[i] - expected) <= tolerance * expected) continue;
      throw failure("{} is wrong at {} bytes: rank {} has {} in element {}, not {}", name,
                    values.size_bytes(), comm.rank(), values[i], i, expected);
    }
  });
}

/// Collective. Returns the mean time of `calls` calls on the slowest rank.
double seconds_per_call(const comm::Communicator& comm, const Call& call, std::size_t calls) {
  comm.barrier();
  const Stopwatch watch;
  for (std::size_t i = 0; i < calls; ++i) call();
  return comm::max(comm, watch.seconds() / static_cast<double>(calls));
}

/// Collective. Returns each contender's median time for one call, measured over about `seconds`.
std::array<double, 2> median_seconds(const comm::Communicator& comm,
                                     const std::array<Call, 2>& contenders, double seconds) {
  const double turn_seconds = seconds / (2 * kTurns);
  std::array<std::vector<double>, 2> times;
  std::array<std::size_t, 2> calls{1, 1};
  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      times[i].push_back(seconds_per_call(comm, contenders[i], calls[i]));
      calls[i] = static_cast<std::size_t>(std::clamp(turn_seconds / times[i].back(), 1.0, 1e6));
    }
  }
  for (std::vector<double>& turns : times) std::ranges::sort(turns);
  return {times[0][kTurns / 2], times[1][kTurns / 2]};
}

/// Collective. Verifies and times both all-reduces on `values`, and returns the figures for that
/// size.
nlohmann::json measure(comm::Reducer& reducer, std::span<float> values,
                       const AllReduceOptions& options) {
  const comm::Communicator& comm = reducer.comm();
  const std::unique_ptr<comm::Reduction> reduction = reducer.plan(values.size());
  const Call own = [&] { reducer.all_reduce(*reduction, values); };
  const Call library = [&] { comm.blocking_sum(values); };
  const double ranks = comm.size();
  // A partial sum is rounded at each hop, by at most 2⁻⁸ of the total.
  const double tolerance = options.reduce.wire == Precision::bf16 ? ranks / 256 : 0;

  verify(comm, values, library, "MPI_Allreduce", 0);
  verify(comm, values, own, reduction->name(), tolerance);
  std::ranges::fill(values, 0.0F);  // Repeated sums of any other value would overflow.
  const auto [seconds, library_seconds] = median_seconds(comm, {own, library}, options.seconds);

  const comm::Traffic before = comm::Transfers::sent();
  verify(comm, values, own, reduction->name(), tolerance);
  const comm::Traffic sent = comm::Transfers::sent() - before;

  const double gigabytes = static_cast<double>(values.size_bytes()) / 1e9;
  // Bus bandwidth counts what each rank must send, as NCCL's tests do.
  const double bus_gigabytes = gigabytes * 2 * (ranks - 1) / ranks;
  return {{"bytes", values.size_bytes()},
          {"route", reduction->name()},
          {"seconds", seconds},
          {"algorithm_gb_per_second", gigabytes / seconds},
          {"bus_gb_per_second", bus_gigabytes / seconds},
          {"mpi_seconds", library_seconds},
          {"mpi_bus_gb_per_second", bus_gigabytes / library_seconds},
          {"sent_messages", comm::all_gather(comm, sent.messages)},
          {"sent_bytes", comm::all_gather(comm, sent.bytes)}};
}

std::string table_row(const nlohmann::json& row) {
  const auto number = [&](const char* key) { return row.at(key).get<double>(); };
  const auto most = [&](const char* key) {
    return std::ranges::max(row.at(key).get<std::vector<std::size_t>>());
  };
  return fmt::format("{:10} {:>12} {:11.2f} {:9.3f} {:9.3f} {:11.2f} {:12.3f} {:8.2f} {:8} {:11}\n",
                     row.at("bytes").get<std::size_t>(), row.at("route").get<std::string>(),
                     1e6 * number("seconds"), number("algorithm_gb_per_second"),
                     number("bus_gb_per_second"), 1e6 * number("mpi_seconds"),
                     number("mpi_bus_gb_per_second"), number("mpi_seconds") / number("seconds"),
                     most("sent_messages"), most("sent_bytes"));
}

}  // namespace

void all_reduce(const comm::Cluster& cluster, const AllReduceOptions& options) {
  const comm::Communicator& world = cluster.world;
  if (options.min_bytes > options.max_bytes) throw bad_input("--min-bytes is above --max-bytes");
  if (options.min_bytes % sizeof(float) != 0) throw bad_input("--min-bytes is not a multiple of 4");
  if (world.size() == 1) log::warning("one rank has nothing to sum; run this under mpirun or srun");
  Buffer<float> values;
  comm::together(world, [&] { values.reset(options.max_bytes / sizeof(float)); });
  const auto print = [&](const std::string& text) {
    comm::on_root(world, [&] { io::write_text("-", text); });
  };

  timeline::enter("all_reduce");
  comm::Reducer reducer(cluster, options.reduce);
  print(fmt::format("{:>10} {:>12} {:>11} {:>9} {:>9} {:>11} {:>12} {:>8} {:>8} {:>11}\n", "bytes",
                    "route", "time_us", "alg_GB/s", "bus_GB/s", "MPI_time_us", "MPI_bus_GB/s",
                    "speed-up", "messages", "sent_bytes"));
  nlohmann::json summary{{"ranks", world.size()}, {"hosts", cluster.hosts}};
  for (std::size_t bytes = options.min_bytes; bytes <= options.max_bytes; bytes *= 2) {
    summary["sizes"].push_back(
        measure(reducer, values.span().first(bytes / sizeof(float)), options));
    print(table_row(summary["sizes"].back()));
  }
  log::info("all sums were verified");
  if (options.summary_path.empty()) return;
  comm::on_root(world, [&] { io::write_text(options.summary_path, summary.dump() + '\n'); });
}

}  // namespace rondo::bench
