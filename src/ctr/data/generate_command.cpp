// Implements `rondo ctr generate`. All ranks make rows, and rank 0 writes them in order.
#include <algorithm>

#include "core/parallel.hpp"
#include "ctr/data/commands.hpp"
#include "ctr/data/ordered_text.hpp"
#include "io/text_output.hpp"

namespace rondo::ctr {

void generate(const comm::Cluster& cluster, const SyntheticLog& log, std::size_t rows,
              const io::Path& output_path) {
  const comm::Communicator& world = cluster.world;
  std::optional<io::TextOutput> output;
  comm::on_root(world, [&] { output.emplace(output_path); });
  OrderedText ordered(world, /*scratch_folder=*/{});
  const std::size_t threads = thread_count();
  const std::size_t round_rows = 8192 * comm::sum<std::uint64_t>(world, threads);
  for (std::size_t begin = 0; begin < rows; begin += round_rows) {
    const Range mine =
        Range{begin, std::min(rows, begin + round_rows)}.share(world.rank(), world.size());
    comm::together(world, [&] {
      on_threads(threads, [&](std::size_t thread) {
        ordered.text(thread, 0) = log.text(mine.share(thread, threads));
      });
    });
    ordered.flush([&](std::size_t, std::string_view text) { output.value().write(text); });
  }
  comm::on_root(world, [&] { output.value().commit(); });
}

}  // namespace rondo::ctr
