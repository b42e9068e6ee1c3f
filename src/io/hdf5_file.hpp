// Every HDF5 call: a file of contiguous numeric datasets with text attributes. Use it from one
// thread, since a build of HDF5 may have no locks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "core/error.hpp"
#include "io/array_file.hpp"
#include "io/file.hpp"

namespace rondo::io {

class Hdf5File {
 public:
  /// `name` stands for the file in messages.
  static Hdf5File create(const Path& path, std::string name);
  static Hdf5File open(const Path& path);

  /// `object` is "/" or a dataset.
  void set_text(const std::string& object, const char* attribute, const std::string& text);
  void set_integer(const std::string& object, const char* attribute, int value);
  std::optional<std::string> text(const std::string& object, const char* attribute) const;
  std::optional<int> integer(const std::string& object, const char* attribute) const;

  /// Makes missing groups on the way.
  void create_dataset(const std::string& name, const ArrayShape& shape);
  void write_rows(const std::string& name, const ArrayShape& shape, std::size_t first_row,
                  std::span<const std::byte> rows);
  void read_rows(const std::string& name, const ArrayShape& shape, std::size_t first_row,
                 std::span<std::byte> rows) const;

  /// Refuses datasets that claim more bytes than the file has, or that live in other files.
  ArrayShapes datasets() const;

  /// The position in the file of a dataset's first row. An empty dataset has none.
  std::optional<std::uint64_t> offset_of(const std::string& name) const;

  /// Reports the errors of buffered writes, which destruction would swallow.
  void close();

 private:
  using Id = std::int64_t;

  class Handle {
   public:
    explicit Handle(Id id) : id_(id) {}
    Handle(Handle&& other) noexcept : id_(other.release()) {}
    ~Handle();
    operator Id() const { return id_; }
    Id release() { return std::exchange(id_, -1); }

   private:
    Id id_;
  };

  Hdf5File(const Path& path, std::string name, bool writing);

  /// Passes a result through, or throws with HDF5's account of the failure.
  template <class Result>
  Result check(Result result) const;
  Handle own(Id id) const;
  [[noreturn]] void fail(std::string_view cause) const;

  Handle open_or_create(const Path& path) const;
  Handle untimed(Id property_class) const;
  Handle select_rows(Id dataset, const ArrayShape& shape, std::size_t first_row,
                     std::size_t bytes) const;
  Handle flat_space(Id selection) const;
  void set_attribute(const std::string& object, const char* attribute, Id type, const void* value);
  std::optional<Handle> scalar_attribute(const std::string& object, const char* attribute) const;
  ArrayShape shape_of(const std::string& name, std::uint64_t file_bytes) const;

  std::string name_;
  bool writing_;
  Handle file_;
};

}  // namespace rondo::io
