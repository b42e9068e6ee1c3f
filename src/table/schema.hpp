// Declares a click log's schema, which says what each column means whatever file it comes from, and
// the parsed row that follows from it (docs/schema.md).
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/cells.hpp"
#include "table/cells/times.hpp"
#include "table/label.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxColumns = 1000;
inline constexpr std::size_t kMaxBagValues = 65'536;
/// The most slots that a bag is padded to, unless the schema asks for more.
inline constexpr std::size_t kMaxPaddedValues = 1024;
/// A history keeps this many values, unless the schema says otherwise.
inline constexpr std::size_t kUsualHistoryValues = 100;

/// Checkpoints hold a digest of these numbers, so new kinds go at the end.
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

  time,
  vector,
};

/// Whether a model takes columns of this kind as input.
bool is_feature(Kind kind);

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
  bool is_history() const { return !history_of.empty(); }
  /// Returns those of a cell's values that a model sees: a history's newest, or else the first.
  std::span<const std::string_view> kept(std::span<const std::string_view> values) const;

  std::string name{};
  char separator = '|';
  std::size_t max_values = kMaxBagValues;  ///< A model sees no more of a cell's values.
  /// The number of slots that the bag has where all examples must have one size, as in ONNX.
  std::size_t width = std::min(max_values, kMaxPaddedValues);
  bool holds_words = false;  ///< Whether its cells are free text.
  /// The categorical column of which it holds earlier values, if any. They share its embeddings.
  std::string history_of{};
  bool has_newest_first = false;
};

/// What a model takes of a time. Each part is a field.
struct TimeParts {
  /// Takes the members' names. Returns nothing if there is none, or an unknown or repeated one.
  static std::optional<TimeParts> named(std::span<const std::string> names);
  std::vector<std::string> names() const;
  /// Returns text such as "hour and weekday".
  std::string describe() const;

  bool operator==(const TimeParts&) const = default;

  bool hour = true;
  bool weekday = true;
  bool order = false;  ///< The time's quantile bucket.
  bool value = false;  ///< The second itself, as a token.
};

/// A column of dates or times.
struct Time {
  std::string name{};
  TimeFormat format = TimeFormat::automatic;
  TimeParts parts{};
};

/// A column whose cells each hold `length` numbers.
struct Vector {
  std::string name{};
  std::size_t length = 0;
};

// These return the choices of a dialect by their spellings in schema files and transforms.
const std::map<std::string, char>& separators();
const std::map<std::string, std::optional<io::DecimalMark>>& decimal_marks();
std::string spelling_of(io::DecimalMark mark);

struct Schema {
  std::vector<Label> labels;  ///< They are in the order of the model's targets.
  std::vector<std::string> numbers;
  std::vector<std::string> tokens;
  std::vector<Bag> bags{};
  std::string weight{};  ///< Empty if there is none.
  std::string id{};      ///< Empty if there is none.
  std::vector<std::string> ignored{};
  std::vector<Time> times{};
  std::vector<Vector> vectors{};

  /// The indices in `tokens` of the columns of whole numbers, where 7.0 is the token 7.
  std::vector<std::size_t> codes{};
  std::vector<std::size_t> booleans{};  ///< Those of the columns where True and 1 are one token.
  /// Whether 7.0 is 7 in every token and list, and a list may have any of its usual spellings. This
  /// is off for Criteo's columns, and in transforms of versions 1 and 2.
  bool unifies_spellings = false;
  std::vector<std::string> missing_values{};   ///< Cells that count as empty.
  std::vector<std::string> missing_numbers{};  ///< Cells that do so in numeric columns alone.
  /// That of the log for which the schema was made. It decides what a small file leaves open, and
  /// how the scorer reads its rows.
  io::Dialect dialect{};
  /// The kind of each column of that log. Empty means the order of the members above.
  std::vector<Kind> order{};

  /// Returns Criteo's schema: label, I1 to I13, and C1 to C26.
  static Schema criteo();
  bool is_criteo() const { return columns() == criteo().columns(); }

  /// Appends a column. All earlier columns must have been added in the same way, to keep `order`
  /// whole.
  void add(Kind kind, std::string name);
  /// Sorts the labels by these numbers, of which there is one for each in the order of the columns.
  void order_targets(std::span<const std::size_t> ranks);
  bool has_targets_in_order() const;
  /// Whether it has just one label, and that is binary.
  bool has_clicks() const { return labels.size() == 1 && labels[0].kind == Label::Kind::binary; }

  void add_missing_values(std::span<const std::string> markers);
  void add_missing_numbers(std::span<const std::string> markers);

  /// Returns the columns in the order of a file without a header. Rows that lack the label also
  /// lack the weight.
  Columns columns(bool with_label = true) const;
  /// Returns those columns without the ignored ones, which are copied nowhere.
  Columns written_columns(bool with_label = true) const;
  bool holds_codes(const Column& column) const;
  bool holds_booleans(const Column& column) const;
  std::size_t features() const {
    return numbers.size() + tokens.size() + bags.size() + times.size() + vectors.size();
  }
};

/// A parsed row. Its views last until its parser reads another row.
struct Row {
  std::vector<float> labels{};  ///< NaN where one is missing.
  std::vector<double> numbers;  ///< NaN where the cell is empty.
  std::vector<std::string_view> tokens;
  /// The values of each bag, at least one: an empty cell is one empty token.
  std::vector<std::vector<std::string_view>> bags{};
  std::vector<double> times{};  ///< Whole seconds since 1970 in UTC, or NaN.
  /// The numbers of each vector, with NaN for a gap. An empty cell has none.
  std::vector<std::vector<float>> vectors{};
  std::size_t surplus_values =
      0;  ///< The values that no model sees, apart from a history's old ones.
  float weight = 1;
  std::string_view id;
  std::vector<std::string_view> carried{};  ///< The cells of `LayoutOptions::carried_columns`.
  /// The stored row, if that is just what `RowWriter` would write, and else empty.
  std::string_view standard_text;
};

}  // namespace rondo::table
