// Holds the feature cells of one node type in scratch files while they are imported, counts what
// choosing their encodings needs to know about all of them, and writes them to the graph file.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "gnn/graph/features/columns.hpp"
#include "io/spool.hpp"

namespace rondo::gnn {

/// Counts and bounds for each column of a matrix, as separate arrays so that `add` vectorises.
class NumberCounts {
 public:
  struct Of {
    std::size_t filled;     ///< The values that are not NaN.
    std::size_t gaps;       ///< Those that are.
    std::size_t non_zeros;  ///< Among the filled ones.
    bool is_binary;         ///< Whether each of those is 1.
    double least;
    double most;

    bool is_sparse() const { return 4 * non_zeros <= filled; }
    double magnitude() const { return filled == 0 ? 0 : std::max(-least, most); }
  };

  /// All rows must have the same size.
  void add(std::span<const float> row);

  std::size_t rows() const { return rows_; }
  std::size_t width() const { return gaps_.size(); }
  Of operator[](std::size_t column) const;

 private:
  std::size_t rows_ = 0;
  std::vector<std::uint32_t> gaps_, zeros_, ones_;
  std::vector<float> least_, most_;
};

struct ColumnDraft {
  FeatureColumn column;
  Range numbers{};           ///< Its columns in the draft's matrix, even if those hold only gaps.
  std::string title{};       ///< Such as "column 3 ('age')".
  std::string flag_value{};  ///< How a flag names the column.
  bool is_vector = false;    ///< Whether its kind is settled. Otherwise that is guessed.
  bool is_wanted = false;    ///< Whether a flag asks for it, so that no check leaves it out.
  bool is_kept = false;      ///< Whether that is --keep-columns, which also accepts stray cells.
  std::size_t text_bytes = 0;

  struct Stray {
    std::string cell;
    std::string message;
  };
  /// The first few different cells that are no number or vector, and are not among `gap_words`.
  std::vector<Stray> strays{};
  std::vector<std::string> gap_words{};  ///< The words that were found to mean a missing number.
  std::string not_time{};                ///< The message for the first cell that is no time.
};

/// The cells of one column in some nodes' rows.
struct SampledColumn {
  std::size_t width = 0;
  std::vector<float> numbers{};
  std::vector<std::string> texts{};  ///< It is empty if the column has no text.

  Cell operator[](std::size_t row) const {
    return {std::span(numbers).subspan(row * width, width),
            texts.empty() ? std::string_view() : texts[row]};
  }
};

class FeatureDraft {
 public:
  explicit FeatureDraft(const io::Path& scratch_dir)
      : scratch_dir_(scratch_dir),
        numbers_(scratch_dir),
        texts_(scratch_dir),
        bytes_(scratch_dir) {}

  std::string origin;  ///< The file that the cells come from, for messages.
  /// The reader of a table fills these in. Without any, the rows are one vector without a name.
  std::vector<ColumnDraft> columns;

  /// Gives a cell of the next row its text. The columns of a row must come in order.
  void add_text(std::size_t column, std::string_view text);
  /// Ends a row. All rows have the same size.
  void append(std::span<const float> numbers);

  const NumberCounts& counts() const { return counts_; }
  std::size_t rows() const { return counts_.rows(); }
  std::vector<float> row(NodeId node) const;
  /// Calls `visit` on consecutive chunks of the matrix.
  void for_each_chunk(const std::function<void(MatrixView<const float>)>& visit) const;
  /// Returns the cells of these columns for these nodes. Both lists ascend.
  std::vector<SampledColumn> sample(std::span<const std::size_t> wanted,
                                    std::span<const NodeId> nodes) const;

  /// Writes the cells and the columns' descriptions as those of the type with this index.
  void write(io::ArraySink& file, std::size_t type) const;

 private:
  struct Text {
    NodeId node;
    std::uint32_t column;
    std::uint32_t bytes;
  };

  void for_each_text(const std::function<void(const Text&, std::string_view)>& visit) const;
  /// `kept` has the draft's columns that go into the file's matrix, ascending.
  void write_dense(io::ArraySink& file, std::size_t type, std::span<const std::size_t> kept) const;
  void write_sparse(io::ArraySink& file, std::size_t type, std::span<const std::size_t> kept,
                    std::size_t entries) const;
  void write_texts(io::ArraySink& file, std::size_t type, const FeatureColumns& stored) const;

  io::Path scratch_dir_;
  NumberCounts counts_;
  io::Spool<float> numbers_;
  io::Spool<Text> texts_;
  io::Spool<char> bytes_;
};

}  // namespace rondo::gnn
