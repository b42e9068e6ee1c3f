// Owning arrays of numbers, in the host's memory or in a device's. Those on the host are aligned to
// cache lines, and lie on huge pages when large.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <type_traits>

#include "core/matrix_view.hpp"

namespace rondo {

/// Returns uninitialised memory, which the caller must release with `std::free`.
void* allocate_aligned(std::size_t bytes);

/// A memory space, such as a GPU's. The host may be unable to read or write it.
class Memory {
 public:
  virtual ~Memory() = default;

  /// Returns uninitialised memory, or throws.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* data) noexcept = 0;
};

/// Returns an allocation to its memory space, which is the host's if `memory` is null.
struct Release {
  void operator()(void* data) const { memory != nullptr ? memory->release(data) : std::free(data); }

  Memory* memory = nullptr;
};

/// An array whose elements start uninitialised. The threads that fill it are thus the first to
/// touch its pages, which places those on their NUMA nodes.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) { reset(size); }
  /// The buffer lies in `memory`, which must outlive it.
  explicit Buffer(Memory& memory, std::size_t size = 0) : data_(nullptr, Release{&memory}) {
    reset(size);
  }

  /// Sets the size and discards the contents. It allocates only to grow, so a buffer that is reused
  /// in every training step soon stops allocating.
  void reset(std::size_t size) {
    if (size > capacity_) {
      const std::size_t capacity = capacity_ == 0 ? size : size + size / 8;
      data_.reset();
      capacity_ = 0;
      Memory* const memory = data_.get_deleter().memory;
      const std::size_t bytes = capacity * sizeof(T);
      data_.reset(
          static_cast<T*>(memory != nullptr ? memory->allocate(bytes) : allocate_aligned(bytes)));
      capacity_ = capacity;
    }
    size_ = size;
  }

  /// Keeps the first `size` elements.
  void shrink(std::size_t size) { size_ = size; }

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  T& operator[](std::size_t index) const { return data()[index]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  std::span<T> span() const { return {data(), size_}; }

 private:
  std::unique_ptr<T, Release> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Resets `storage` to hold an uninitialised matrix, and returns a view of it.
template <class T>
MatrixView<T> matrix_in(Buffer<T>& storage, std::size_t rows, std::size_t columns) {
  storage.reset(rows * columns);
  return {storage.data(), rows, columns};
}

/// Does the same for a precision that is chosen at run time.
inline Tensor tensor_in(Buffer<std::byte>& storage, Precision precision, std::size_t rows,
                        std::size_t columns) {
  storage.reset(rows * columns * size_of(precision));
  return {storage.data(), precision, rows, columns};
}

}  // namespace rondo
