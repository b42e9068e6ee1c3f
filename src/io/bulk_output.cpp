#include "io/bulk_output.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include <fcntl.h>

#include "core/parallel.hpp"
#include "core/run_context.hpp"

namespace rondo::io {
namespace {

/// A `Buffer` of this size is aligned to a huge page, and so to any disk's sectors.
constexpr std::size_t kBulkBlockBytes = 2U << 20U;

}  // namespace

BulkOutput::BulkOutput(const Path& path)
    : atomic_(is_symlink(path) ? weakly_canonical(path) : path),
      file_(File(::open(atomic_.temporary().c_str(), O_WRONLY | O_CLOEXEC), path)) {
  if (file_->descriptor() < 0) throw system_failure("write", path);
}

void BulkOutput::write(std::string_view text) {
  while (!text.empty()) {
    block_.reset(kBulkBlockBytes);
    const std::size_t count = std::min(text.size(), kBulkBlockBytes - filled_);
    std::memcpy(block_.data() + filled_, text.data(), count);
    text.remove_prefix(count);
    filled_ += count;
    if (filled_ == kBulkBlockBytes) send_block();
  }
}

void BulkOutput::send_block() {
  if (offset_ == 0) set_direct(true);
  auto block = std::make_shared<Buffer<std::byte>>(std::exchange(block_, {}));
  writes_.push_back(in_background([this, block, offset = offset_] {
    file_->write(offset, block->span());
    return std::move(*block);
  }));
  offset_ += std::exchange(filled_, 0);
  // The queue has room for about what all threads produce between two calls of `write`.
  if (writes_.size() <= thread_count() + 2) return;
  block_ = writes_.front().get();
  writes_.pop_front();
}

/// A file system without direct I/O refuses the flag, and its writes go through the page cache.
void BulkOutput::set_direct(bool is_direct) const {
  fcntl(file_->descriptor(), F_SETFL, is_direct ? O_DIRECT : 0);
}

void BulkOutput::close() {
  if (!file_) return;
  for (; !writes_.empty(); writes_.pop_front()) writes_.front().get();
  set_direct(false);  // The last block does not fill its sectors.
  file_->write(offset_, block_.span().first(filled_));
  file_->sync();
  file_.reset();
  block_ = {};
}

void BulkOutput::commit() {
  close();
  atomic_.commit();
}

}  // namespace rondo::io
