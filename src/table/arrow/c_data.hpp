// The three structures of Arrow's C data interface, which its specification freezes so that a
// consumer needs no Arrow library (https://arrow.apache.org/docs/format/CDataInterface.html).
#pragma once

#include <cstdint>

extern "C" {

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema* out);
  int (*get_next)(ArrowArrayStream*, ArrowArray* out);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
}

namespace rondo::table {

/// Holds one of those structures, and releases it when it is destroyed.
template <class Structure>
class ArrowOwner {
 public:
  ArrowOwner() = default;
  ArrowOwner(const ArrowOwner&) = delete;
  ArrowOwner& operator=(const ArrowOwner&) = delete;
  ~ArrowOwner() { reset(); }

  /// Releases the contents, and returns the structure for a producer to fill.
  Structure* reset() {
    if (has_value()) value_.release(&value_);
    value_ = {};
    return &value_;
  }
  bool has_value() const { return value_.release != nullptr; }
  Structure* get() { return &value_; }
  const Structure& operator*() const { return value_; }

 private:
  Structure value_{};
};

}  // namespace rondo::table
