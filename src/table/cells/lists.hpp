// Reads the cells that hold several values: lists of tokens, vectors of numbers, and free text. A
// list gives the same items as Python, NumPy, JSON and SQL write it.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rondo::table {

inline constexpr std::size_t kMaxVectorLength = 16'384;

/// Each thread needs its own splitter. The functions that take a cell return what is wrong with it,
/// as words to follow the cell in a message, or empty text if nothing is.
class ListSplitter {
 public:
  /// Splits a list in brackets, braces or parentheses, and any other cell at `separator`. Empty
  /// items and nulls are dropped, and 7.0 becomes 7.
  std::string_view split(std::string_view cell, char separator);
  /// Splits free text at white space, into lower-case words without the punctuation around them.
  void split_words(std::string_view cell);
  /// Replaces `values` with the numbers of such a list, or of a cell in which commas, semicolons,
  /// bars or spaces separate them. A gap, such as null, is NaN. An empty list gives no values.
  std::string_view parse_vector(std::string_view cell, std::vector<float>& values);

  /// Returns the items that `split` or `split_words` found. They point into the cell or into the
  /// splitter, and last until its next call.
  std::span<const std::string_view> items() const { return items_; }
  /// Whether the last cell was a list in brackets, braces or parentheses.
  bool was_bracketed() const { return was_bracketed_; }

 private:
  /// Finds all items, with an empty one for each gap.
  std::string_view find_items(std::string_view cell, char separator);
  /// Splits the text between the brackets. Returns false if it is no list.
  bool split_inside(std::string_view text);
  /// Removes a quoted item from the front of `text`. Returns false if its quote is not closed.
  bool take_quoted(std::string_view& text);

  std::vector<std::string_view> items_;
  std::vector<char> rewritten_;  // The items whose text differs from the cell's.
  bool was_bracketed_ = false;
  bool is_abridged_ = false;
};

/// Returns a cell that `ListSplitter::split` turns into these items again.
std::string join_list(std::span<const std::string_view> items, char separator);

}  // namespace rondo::table
