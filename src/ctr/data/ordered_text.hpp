// Produces text on all ranks and threads, and collects it on rank 0 in the order of its rows.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "comm/collectives.hpp"
#include "core/parallel.hpp"

namespace rondo::ctr {

/// Collective. Turns a range of rows into text on all ranks' threads, a bounded round at a time,
/// and hands it to `write` on rank 0 in order. `make(thread, rows, text)` appends the text of some
/// rows; `after_round`, which may communicate, follows each round.
inline void make_text_in_order(const comm::Communicator& comm, Range rows,
                               const std::function<void(std::size_t, Range, std::string&)>& make,
                               const std::function<void(std::string_view)>& write,
                               const std::function<void()>& after_round) {
  const std::size_t round_rows = 8192 * comm::sum<std::uint64_t>(comm, thread_count());
  std::vector<std::string> texts(thread_count());
  for (std::size_t begin = rows.begin; begin < rows.end; begin += round_rows) {
    const Range mine =
        Range{begin, std::min(rows.end, begin + round_rows)}.share(comm.rank(), comm.size());
    comm::together(comm, [&] {
      on_threads(texts.size(), [&](std::size_t thread) {
        texts[thread].clear();
        make(thread, mine.share(thread, texts.size()), texts[thread]);
      });
      for (std::size_t thread = 1; thread < texts.size(); ++thread) texts[0] += texts[thread];
    });
    comm::stream_to_root(comm, texts[0], write);
    after_round();
  }
}

}  // namespace rondo::ctr
