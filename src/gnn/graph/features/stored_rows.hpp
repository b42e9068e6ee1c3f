// The cells of a node table as a graph file keeps them (docs/formats.md): a matrix of numbers, in
// which NaN is a gap, and beside it the text of each cell that the matrix cannot hold exactly. No
// guess about a column goes into this form, so a model can read any column as the kind that it was
// trained on.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/buffer.hpp"
#include "core/error.hpp"
#include "gnn/graph/schema.hpp"

namespace rondo::gnn {

/// A float holds every whole number up to this one exactly.
inline constexpr double kExactInFloat = 1U << 24U;

/// Whether a number's text says more than its value does, as the code 007 does.
inline bool has_leading_zero(std::string_view text) {
  return text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
}

/// Returns the one spelling of a number that a text cell or a category has, so that 7, 7.0 and 7e0
/// are equal. `text` is how the table wrote it, which stands if it has digits that a double loses.
std::string spell_number(double value, std::string_view text = {});

struct Cell {
  std::span<const float> numbers;
  std::string_view text;  ///< Unless it is empty, this is the cell, whatever `numbers` holds.

  /// Returns the cell as text, which is empty for a gap. It may point into `buffer`.
  std::string_view spelled(std::string& buffer) const;
};

/// Where the cells of one column are among stored rows.
struct ColumnPlace {
  Range numbers;
  std::optional<std::size_t> text;
};

/// The size of a stored row.
struct RowLayout {
  std::size_t numbers = 0;
  std::size_t texts = 0;

  /// Adds a column, and returns its place.
  ColumnPlace add(std::size_t width, bool has_text) {
    numbers += width;
    return {{numbers - width, numbers}, has_text ? std::optional(texts++) : std::nullopt};
  }
};

struct StoredRows {
  MatrixView<float> numbers;
  MatrixView<const std::string_view> texts;

  Cell cell(std::size_t row, const ColumnPlace& place) const {
    return {{numbers.row(row) + place.numbers.begin, place.numbers.size()},
            place.text ? texts(row, *place.text) : std::string_view()};
  }
};

/// The names of the arrays in which a node has any number of elements, and of the array of those
/// numbers.
struct RaggedArrays {
  std::string_view lengths;
  std::vector<std::string_view> elements;
};
inline const RaggedArrays kSparseArrays{"feature_counts", {"feature_indices", "feature_values"}};
inline const RaggedArrays kTextArrays{"text_lengths", {"text"}};

inline bool has_sparse_features(const io::ArraySource& file, std::size_t type) {
  return file.arrays().contains(node_array(type, kSparseArrays.lengths));
}

/// Reads the rows of one node type in order, from a graph file or a part, dense or sparse.
class StoredRowReader {
 public:
  /// Throws unless the file's arrays have the shapes for `rows` rows of this layout.
  static void check(const io::ArraySource& file, std::size_t type, RowLayout layout,
                    std::size_t rows);

  /// The file must have passed `check`.
  StoredRowReader(io::ArraySource& file, std::size_t type, RowLayout layout)
      : file_(file), type_(type), layout_(layout) {}

  /// Returns the next rows, which are valid until the next call. It may return fewer than `most` if
  /// their text is long. Throws if the arrays hold an impossible value.
  StoredRows next(std::size_t most);

 private:
  /// Reads the lengths of the next rows from one of the `RaggedArrays`.
  std::vector<std::uint32_t> read_lengths(const RaggedArrays& arrays, std::size_t rows);
  /// Reads the elements of rows with these lengths, which start at element `first`.
  template <class T>
  void read_elements(std::string_view array, std::size_t first,
                     std::span<const std::uint32_t> lengths, std::vector<T>& elements);
  void read_sparse(MatrixView<float> numbers);
  /// Returns the number of rows that it has read.
  std::size_t read_texts(std::size_t most);

  io::ArraySource& file_;
  std::size_t type_;
  RowLayout layout_;
  // These count what has been read.
  std::size_t rows_ = 0;
  std::size_t non_zeros_ = 0;
  std::size_t text_bytes_ = 0;

  Buffer<float> numbers_;
  std::vector<std::uint32_t> indices_;
  std::vector<float> values_;
  std::vector<char> text_;
  std::vector<std::string_view> cells_;
};

/// Returns the error for a stored array that no Rondo would write.
Error impossible_value(const io::ArraySource& file, const std::string& array);

}  // namespace rondo::gnn
