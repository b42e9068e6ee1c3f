// A table in the memory of the calling program as a source, such as a pandas frame. It comes
// through Arrow's C stream interface, and its rows are read where they lie.
#pragma once

#include <deque>

#include "table/arrow/c_data.hpp"
#include "table/source.hpp"

namespace rondo::table {

class Frame {
 public:
  /// Takes over the stream. `name` stands for the table in messages.
  Frame(std::string name, ArrowArrayStream& stream);

  /// Takes the stream's next record batch, and keeps it. Returns false at the end, and only then
  /// may the frame be opened.
  bool read_batch();

  std::size_t rows() const { return first_rows_.back(); }
  /// Returns roughly the size of the table as a file.
  std::uint64_t bytes() const { return 8 * rows() * (*schema_).n_children; }
  /// Returns a hash of the columns' names and of all cells.
  std::uint64_t digest() const;

  /// Returns a source, which the frame must outlive.
  std::unique_ptr<Source> open(const OpenOptions& options = {}) const;

 private:
  class FrameSource;

  void check(int status);

  std::string name_;
  ArrowOwner<ArrowArrayStream> stream_;
  ArrowOwner<ArrowSchema> schema_;
  std::deque<ArrowOwner<ArrowArray>> batches_;
  std::vector<std::size_t> first_rows_{0};  // It has an entry for each batch, and then the total.
};

/// Returns the frame that the current `RunContext` has under this name, if there is one.
std::optional<InputFile> find_frame(const std::string& name);

}  // namespace rondo::table
