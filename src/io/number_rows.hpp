// Reads a matrix of numbers once, row by row, from text without a header or from NumPy's files.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "io/file.hpp"

namespace rondo::io {

class NumberRows {
 public:
  static constexpr std::size_t kMaxColumns = std::size_t{1} << 20U;

  virtual ~NumberRows() = default;

  virtual const std::string& name() const = 0;
  /// Returns the name, and the line or index of the last row.
  virtual std::string place() const = 0;
  /// Returns the next row, or an empty one at the end. Its values may be NaN or infinite.
  virtual std::span<const double> next() = 0;

  template <class... Args>
  Error error(fmt::format_string<Args...> format, Args&&... args) const {
    return bad_input("{}: {}", place(), fmt::format(format, std::forward<Args>(args)...));
  }
};

/// Opens delimited text, in which "nan" and an empty cell are NaN.
std::unique_ptr<NumberRows> open_number_text(const Path& path);

struct NpyOptions {
  std::string key{};  ///< The array's name in an .npz file, or empty for an .npy file.
  /// Whether the array holds pairs, so that one of shape (2, N) is read column by column.
  bool holds_pairs = false;
  Path scratch_dir{};  ///< An array in column order is transposed through this folder.
};

/// Opens an array of booleans, integers or reals. One dimension makes one column.
std::unique_ptr<NumberRows> open_npy(const Path& path, const NpyOptions& options);

/// Returns the names of the arrays in an .npz file.
std::vector<std::string> npz_keys(const Path& path);

}  // namespace rondo::io
