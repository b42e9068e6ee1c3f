// Times the work with which a rank finds its rows of a step, for a job of any size. It needs no
// other rank. docs/scaling.md has the results.
#include <fmt/format.h>

#include "core/timer.hpp"
#include "ctr/data/data_order.hpp"

int main() {
  using namespace rondo;
  constexpr std::size_t rows = 8192;  // Each rank trains on this many in a step.
  constexpr std::size_t steps = 256;  // These make a pass.
  fmt::print(
      "| Ranks | Microseconds a step, shared files | With a file for each rank |\n|---|---|---|\n");
  for (const std::size_t ranks : {1, 4, 8, 16, 64, 256, 1024}) {
    const ctr::OrderOptions options{rows * ranks, 131072, Random(0)};
    fmt::print("| {} |", ranks);
    for (const std::size_t groups : {std::size_t{1}, ranks}) {
      const std::size_t readers = ranks / groups;
      ctr::DataOrder order(std::vector(groups, rows * steps * readers), groups - 1, options);
      std::size_t found = 0;
      const Stopwatch watch;
      // This makes the calls of `BatchReader::load`.
      for (std::size_t step = 0; step < steps; step += order.steps_per_window()) {
        const Range window = order.window_of(step);
        const Range all = order.positions(window);
        const bool is_shuffled = order.steps_per_window() > 1;
        found += order.rows_at(step, is_shuffled ? all : all.share(0, readers)).size();
        found += order.examples_before(step) + (is_shuffled ? order.shuffle(window).size() : 0);
      }
      fmt::print(" {:.0f} |", found > 0 ? watch.seconds() / steps * 1e6 : 0);
    }
    fmt::print("\n");
  }
}
