// What a row of a click log holds, whatever the file that it came from (docs/schema.md).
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
  // Of files alone:
  extra,  ///< A column that the schema lacks.
  empty,  ///< What follows the separator at the end of each line.
};

/// As schema files and transforms spell it: "numeric", "multi-valued".
std::string_view name_of(Kind kind);
std::optional<Kind> kind_named(std::string_view name);

struct Column {
  Kind kind = Kind::extra;
  std::size_t slot = 0;  ///< Among the schema's columns of its kind.
  std::string name;

  bool operator==(const Column&) const = default;
};

using Columns = std::vector<Column>;

/// A column whose cells hold several tokens.
struct Bag {
  std::string name;
  char separator = '|';
  std::size_t max_values = kMaxBagValues;
};

/// How a log spells its labels. Without any listed, they are 0 and 1, or false and true.
struct LabelValues {
  std::vector<std::string> positive;
  std::vector<std::string> negative;

  /// What is compared of a label: a number's value, or text without its case and a full stop.
  static std::string normalized(std::string_view cell,
                                io::DecimalMark mark = io::DecimalMark::point);

  bool are_listed() const { return !positive.empty() || !negative.empty(); }
  /// Whether a cell says "clicked". Nothing if it is no label.
  std::optional<bool> parse(std::string_view cell,
                            io::DecimalMark mark = io::DecimalMark::point) const;
};

struct Schema {
  std::string label;
  std::vector<std::string> numbers;
  std::vector<std::string> tokens;
  std::vector<Bag> bags{};
  std::string weight{};  ///< Empty if there is none.
  std::string id{};      ///< Likewise.
  std::vector<std::string> ignored{};

  /// The places among `tokens` of columns of whole numbers, where 7.0 is the token 7.
  std::vector<std::size_t> codes{};
  LabelValues label_values{};
  std::vector<std::string> missing_values{};   ///< Cells that count as empty.
  std::vector<std::string> missing_numbers{};  ///< The same in numeric columns alone.
  /// That of the log for which the schema was made.
  char separator = '\t';
  /// The kind of each column of that log. Empty means the order of the members above.
  std::vector<Kind> order{};

  /// label, I1 to I13, C1 to C26.
  static Schema criteo();
  bool is_criteo() const { return columns() == criteo().columns(); }

  /// Appends a column, to a schema whose others all came this way.
  void add(Kind kind, std::string name);
  void add_missing_values(std::span<const std::string> markers);
  void add_missing_numbers(std::span<const std::string> markers);

  /// In the order of a file without a header. Rows that lack the label also lack the weight.
  Columns columns(bool with_label = true) const;
  bool holds_codes(const Column& column) const;
  std::size_t features() const { return numbers.size() + tokens.size() + bags.size(); }
};

/// A parsed row. Its views last until its parser reads another line.
struct Row {
  float label = 0;
  std::vector<double> numbers;  ///< NaN where the cell is empty.
  std::vector<std::string_view> tokens;
  /// The values of each bag, at least one: an empty cell is one empty token.
  std::vector<std::vector<std::string_view>> bags{};
  std::size_t surplus_values = 0;  ///< Those beyond `Bag::max_values`, which no model sees.
  float weight = 1;
  std::string_view id;
  std::vector<std::string_view> ignored{};
  std::string_view carried;  ///< The cell of `LayoutOptions::carried_column`.
  /// The line itself, if it is as `RowWriter` would write it.
  std::string_view standard_text;
};

}  // namespace rondo::table
