// Implements `rondo ctr generate`. All ranks make rows, and rank 0 writes them in order.
#include "ctr/data/commands.hpp"
#include "ctr/data/ordered_text.hpp"
#include "io/text_output.hpp"

namespace rondo::ctr {

void generate(const comm::Cluster& cluster, const SyntheticLog& log, std::size_t rows,
              const io::Path& output_path) {
  std::optional<io::TextOutput> output;
  comm::on_root(cluster.world, [&] { output.emplace(output_path); });
  make_text_in_order(
      cluster.world, {0, rows},
      [&](std::size_t, Range share, std::string& text) { text += log.text(share); },
      [&](std::string_view text) { output.value().write(text); }, [] {});
  comm::on_root(cluster.world, [&] { output.value().commit(); });
}

}  // namespace rondo::ctr
