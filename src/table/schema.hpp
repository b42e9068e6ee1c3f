// Declares a click log's schema, which says what each column means whatever file it comes from, and
// the parsed row that follows from it (docs/schema.md).
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/cells.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxColumns = 1000;
inline constexpr std::size_t kMaxBagValues = 1024;

enum class Kind {
  label,
  number,
  token,
  bag,
  weight,
  id,
  ignored,
  // These two occur only in a file's layout, and never in a schema.
  extra,  ///< A column that the schema lacks.
  empty,  ///< An empty column, which a separator at the end of each line makes.
};

/// Returns the name that schema files and transforms use, such as "numeric" or "multi-valued".
std::string_view name_of(Kind kind);
std::optional<Kind> kind_named(std::string_view name);

struct Column {
  Kind kind = Kind::extra;
  std::size_t slot = 0;  ///< Its index among the schema's columns of its kind.
  std::string name;

  bool operator==(const Column&) const = default;
};

using Columns = std::vector<Column>;

/// A multi-valued column, whose cells hold several tokens, as for PyTorch's EmbeddingBag.
struct Bag {
  std::string name;
  char separator = '|';
  std::size_t max_values = kMaxBagValues;
};

/// How a log spells its labels. Without any listed, they are 0 and 1, or false and true.
struct LabelValues {
  std::vector<std::string> positive;
  std::vector<std::string> negative;

  /// Returns the form in which labels are compared: a number's value, or else lower-case text
  /// without a final full stop.
  static std::string normalized(std::string_view cell,
                                io::DecimalMark mark = io::DecimalMark::point);

  bool are_listed() const { return !positive.empty() || !negative.empty(); }
  /// Returns whether a cell means "clicked", or nothing if it is no label.
  std::optional<bool> parse(std::string_view cell,
                            io::DecimalMark mark = io::DecimalMark::point) const;
};

struct Schema {
  std::string label;
  std::vector<std::string> numbers;
  std::vector<std::string> tokens;
  std::vector<Bag> bags{};
  std::string weight{};  ///< Empty if there is none.
  std::string id{};      ///< Empty if there is none.
  std::vector<std::string> ignored{};

  /// The indices in `tokens` of the columns of whole numbers, where 7.0 is the token 7.
  std::vector<std::size_t> codes{};
  LabelValues label_values{};
  std::vector<std::string> missing_values{};   ///< Cells that count as empty.
  std::vector<std::string> missing_numbers{};  ///< Cells that do so in numeric columns alone.
  /// The separator of the log for which the schema was made. The scorer splits rows at it.
  char separator = '\t';
  /// The kind of each column of that log. Empty means the order of the members above.
  std::vector<Kind> order{};

  /// Returns Criteo's schema: label, I1 to I13, and C1 to C26.
  static Schema criteo();
  bool is_criteo() const { return columns() == criteo().columns(); }

  /// Appends a column. All earlier columns must have been added in the same way, to keep `order`
  /// whole.
  void add(Kind kind, std::string name);
  void add_missing_values(std::span<const std::string> markers);
  void add_missing_numbers(std::span<const std::string> markers);

  /// Returns the columns in the order of a file without a header. Rows that lack the label also
  /// lack the weight.
  Columns columns(bool with_label = true) const;
  bool holds_codes(const Column& column) const;
  std::size_t features() const { return numbers.size() + tokens.size() + bags.size(); }
};

/// A parsed row. Its views last until its parser reads another row.
struct Row {
  float label = 0;
  std::vector<double> numbers;  ///< NaN where the cell is empty.
  std::vector<std::string_view> tokens;
  /// The values of each bag, at least one: an empty cell is one empty token.
  std::vector<std::vector<std::string_view>> bags{};
  std::size_t surplus_values = 0;  ///< The values beyond `Bag::max_values`, which no model sees.
  float weight = 1;
  std::string_view id;
  std::vector<std::string_view> ignored{};
  std::string_view carried;  ///< The cell of `LayoutOptions::carried_column`.
  /// The stored row, if that is just what `RowWriter` would write, and else empty.
  std::string_view standard_text;
};

}  // namespace rondo::table
