// Collects text that all ranks and threads make for several files, and hands it to rank 0 in the
// order of ranks and threads. Text that has to wait long for its turn does so in a scratch file.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "core/range.hpp"
#include "io/file.hpp"

namespace rondo::ctr {

class OrderedText {
 public:
  using Write = std::function<void(std::size_t file, std::string_view text)>;

  OrderedText(comm::Communicator comm, io::Path scratch_folder);

  /// Returns the text that a thread appends to for a file. Threads may call it at once.
  std::string& text(std::size_t thread, std::size_t file) { return threads_[thread].texts[file]; }

  /// Collective. Moves the text so far out of memory.
  void set_aside();
  /// Collective. Calls `write` on rank 0 with all text since the last call. What one thread has
  /// made between two calls of `set_aside` comes in the order of the files' numbers.
  void flush(const Write& write);

 private:
  /// Some text of one thread for one file.
  struct Block {
    std::size_t file = 0;
    Range stored;                       // It has these bytes of the scratch file,
    const std::string* text = nullptr;  // or else this text.
  };
  struct alignas(128) Thread {
    std::vector<Block> blocks;
    std::map<std::size_t, std::string> texts;
  };

  comm::Communicator comm_;
  io::Path scratch_folder_;
  std::vector<Thread> threads_;
  std::optional<io::File> scratch_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace rondo::ctr
