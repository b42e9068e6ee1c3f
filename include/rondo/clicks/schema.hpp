// What a row of a click log holds, whatever the file that it came from.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rondo::clicks {

/// The columns by name. A file without a header has them in this order.
struct Schema {
  std::string label;
  std::vector<std::string> numbers;
  std::vector<std::string> tokens;
  std::vector<std::string> missing_values;  ///< Cells that count as empty.

  /// label, I1 to I13, C1 to C26.
  static Schema criteo();

  std::size_t features() const { return numbers.size() + tokens.size(); }
};

/// A parsed row. Its views last until its parser reads another line.
struct Row {
  float label = 0;
  std::vector<double> numbers;  ///< NaN where the cell is empty.
  std::vector<std::string_view> tokens;
  float weight = 1;
  std::string_view carried;  ///< The cell of `LayoutOptions::carried_column`.
  /// The line itself, if it is in the standard form already.
  std::string_view standard_text;
};

/// Appends a line in the standard form: label, numbers and tokens, with tabs between them.
void append_row(std::string& text, const Row& row, bool with_label = true);

}  // namespace rondo::clicks
