// An append-only array that may outgrow memory, because it spills to a scratch file.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "core/range.hpp"
#include "io/file.hpp"

namespace rondo::io {

/// Keeps at most its last 1 MiB in memory, so a small spool never touches the disk. `T` must be
/// trivially copyable.
template <class T>
class Spool {
 public:
  explicit Spool(Path folder) : folder_(std::move(folder)) {}

  std::size_t size() const { return stored_ + end_.size(); }

  void push_back(const T& value) { append({&value, 1}); }
  void append(std::span<const T> values) {
    if (end_.size() + values.size() < kChunk) {
      end_.insert(end_.end(), values.begin(), values.end());
      return;
    }
    store(end_);
    end_.clear();
    store(values);
  }
  /// Moves all values to the file, and frees the memory that they took.
  void flush() { store(std::exchange(end_, {})); }

  void read(Range range, std::vector<T>& values) const {
    values.resize(range.size());
    read(range.begin, values);
  }

  void read(std::size_t first, std::span<T> values) const {
    const std::size_t filed = std::min(values.size(), stored_ - std::min(stored_, first));
    if (filed > 0)
      file_.value().read(first * sizeof(T), std::as_writable_bytes(values.first(filed)));
    if (filed == values.size()) return;
    std::ranges::copy(std::span(end_).subspan(first + filed - stored_, values.size() - filed),
                      values.begin() + filed);
  }

  /// Calls `visit(values)` on consecutive chunks, whose lengths are multiples of `unit`.
  template <class Visit>
  void for_each_chunk(const Visit& visit, std::size_t unit = 1) const {
    std::vector<T> chunk;
    for (std::size_t first = 0; first < size(); first += chunk.size()) {
      chunk.resize(std::min(size() - first, std::max(unit, kChunk / unit * unit)));
      read(first, chunk);
      visit(std::span<const T>(chunk));
    }
  }

 private:
  static constexpr std::size_t kChunk = (std::size_t{1} << 20U) / sizeof(T);

  void store(std::span<const T> values) {
    if (values.empty()) return;
    if (!file_) file_ = File::scratch(folder_);
    try {
      file_->write(stored_ * sizeof(T), std::as_bytes(values));
    } catch (const Error&) {
      // Another thread or rank may just have filled the disk with optional data, such as packed
      // rows. It gives that room back as soon as its own write fails.
      std::this_thread::sleep_for(std::chrono::seconds(2));
      file_->write(stored_ * sizeof(T), std::as_bytes(values));
    }
    stored_ += values.size();
  }

  Path folder_;
  std::optional<File> file_;
  std::size_t stored_ = 0;  // The file holds this many values.
  std::vector<T> end_;      // These follow them.
};

}  // namespace rondo::io
