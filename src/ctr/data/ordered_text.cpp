#include "ctr/data/ordered_text.hpp"

#include "comm/collectives.hpp"
#include "core/parallel.hpp"

namespace rondo::ctr {
namespace {

/// Empties a thread's texts. It keeps the memory of those that are in use.
void clear_texts(std::map<std::size_t, std::string>& texts) {
  std::erase_if(texts, [](const auto& entry) { return entry.second.empty(); });
  for (auto& entry : texts) entry.second.clear();
}

}  // namespace

OrderedText::OrderedText(comm::Communicator comm, io::Path scratch_folder)
    : comm_(std::move(comm)),
      scratch_folder_(std::move(scratch_folder)),
      threads_(thread_count()) {}

void OrderedText::set_aside() {
  comm::together(comm_, [&] {
    if (!scratch_) scratch_ = io::File::scratch(scratch_folder_);
    for (Thread& thread : threads_) {
      for (const auto& [file, text] : thread.texts) {
        if (text.empty()) continue;
        scratch_->write(scratch_bytes_, std::as_bytes(std::span(text)));
        thread.blocks.push_back({file, Range{0, text.size()}.moved_by(scratch_bytes_)});
        scratch_bytes_ += text.size();
      }
      clear_texts(thread.texts);
    }
  });
}

void OrderedText::flush(const Write& write) {
  struct Turn {
    std::size_t rank;
    std::size_t file;
  };
  const auto self = static_cast<std::size_t>(comm_.rank());
  std::vector<Block> blocks;
  for (Thread& thread : threads_) {
    blocks.insert(blocks.end(), thread.blocks.begin(), thread.blocks.end());
    for (const auto& [file, text] : thread.texts) {
      if (!text.empty()) blocks.push_back({file, {}, &text});
    }
  }
  std::vector<Turn> turns;
  turns.reserve(blocks.size());
  for (const Block& block : blocks) turns.push_back({self, block.file});

  std::string stored;
  auto block = blocks.begin();
  for (const Turn& turn : comm::concatenate(comm_, turns)) {
    std::string_view mine;
    comm::together(comm_, [&] {
      if (turn.rank != self) return;
      if (block->text == nullptr)
        stored = scratch_.value().read_text(block->stored.begin, block->stored.size());
      mine = block->text == nullptr ? stored : *block->text;
      ++block;
    });
    comm::stream_to_root(comm_, mine, [&](std::string_view text) {
      if (!text.empty()) write(turn.file, text);
    });
  }
  for (Thread& thread : threads_) {
    thread.blocks.clear();
    clear_texts(thread.texts);
  }
  scratch_bytes_ = 0;
}

}  // namespace rondo::ctr
