#include "gnn/graph/import/feature_cells.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/hash.hpp"
#include "core/text.hpp"
#include "table/cells/amounts.hpp"
#include "table/cells/tokens.hpp"
#include "table/proposal/column_profile.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kHeadRows = 1000;
constexpr std::size_t kHeadBytes = std::size_t{2} << 20U;
/// Longer lists that all have one length are vectors.
constexpr std::size_t kLongestIdList = 256;
constexpr float kGap = std::numeric_limits<float>::quiet_NaN();

/// NaN, which stands for an empty cell, passes.
bool fits_float(double value) { return !(std::abs(value) > kExactInFloat); }

/// Reads a plain number, or else one with a currency sign or a percent sign.
io::Number number_or_amount(table::Cursor& cursor, std::size_t column) {
  const io::Number number = cursor.number(column);
  if (number.problem.empty()) return number;
  return table::parse_amount(cursor.text(column), cursor.decimal_mark(column)).value_or(number);
}

}  // namespace

FeatureCells::FeatureCells(Table& table, std::vector<std::size_t> columns,
                           const NodeColumns& wanted, Dialect dialect, NodeDraft& nodes)
    : table_(table),
      columns_(std::move(columns)),
      wanted_(wanted),
      dialect_(dialect),
      nodes_(nodes) {
  std::vector<bool> is_kept(table.width());
  for (const std::string& name : wanted.kept) is_kept[table.require(name, "--keep-columns")] = true;
  draft_.origin = table.name();
  for (const std::size_t column : columns_) {
    const std::string name = table.has_names() ? table.info().column_names[column] : "";
    require_utf8(name, [&] { return table.place(); });
    const std::string given = name.empty() ? std::to_string(column + 1) : name;
    draft_.columns.push_back({.column = {.name = table.has_names() ? given : ""},
                              .title = table.describe(column),
                              .flag_value = given,
                              .is_wanted = is_kept[column] || !wanted.features.empty(),
                              .is_kept = is_kept[column]});
  }
}

void FeatureCells::read() {
  table::Cursor& cursor = table_.row();
  if (is_in_head_) {
    HeadRow& row = head_.emplace_back(HeadRow{table_.place()});
    for (const std::size_t column : columns_) {
      // In DGL's files, a comma is never a decimal mark.
      const bool is_vector =
          dialect_ == Dialect::dgl && cursor.text(column).find(',') != std::string_view::npos;
      row.numbers.push_back(is_vector ? io::Number{0, "is not a number"}
                                      : number_or_amount(cursor, column));
      head_bytes_ += row.cells.emplace_back(cursor.text(column)).size() + sizeof(std::string);
    }
    if (head_.size() == kHeadRows || head_bytes_ >= kHeadBytes) end_head();
    return;
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const std::size_t column = columns_[i];
    const Range slots = slots_[i];
    if (slots.size() > 1) {
      store(i, cursor.text(column), {});
      continue;
    }
    const io::Number number = cursor.number(column);
    if (number.problem.empty() && fits_float(number.value) &&
        !(cursor.is_text(column) && has_leading_zero(cursor.text(column)))) {
      row_[slots.begin] = static_cast<float>(number.value);
    } else {
      store(i, cursor.text(column), number_or_amount(cursor, column));
    }
  }
  draft_.append(row_);
}

void FeatureCells::measure_vectors(std::size_t column) {
  ColumnDraft& draft = draft_.columns[column];
  std::vector<std::string_view> cells;
  std::map<std::size_t, std::size_t> lengths;
  bool are_bracketed = true;
  bool are_small = true;
  for (const HeadRow& row : head_) {
    const std::string& cell = row.cells[column];
    if (cell.empty() || io::looks_missing(cell)) continue;
    cells.emplace_back(cell);
    const bool is_vector =
        !row.numbers[column].problem.empty() && splitter_.parse_vector(cell, vector_).empty();
    ++lengths[is_vector ? vector_.size() : 1];
    are_bracketed &= is_vector && splitter_.was_bracketed();
    are_small &= std::ranges::none_of(vector_, [](float x) { return std::abs(x) > 16; });
  }
  const auto by_count = [](const auto& entry) { return entry.second; };
  const std::size_t usual =
      lengths.empty() ? 1 : std::ranges::max_element(lengths, {}, by_count)->first;
  draft.numbers = {row_.size(), row_.size() + 1};
  if (usual <= 1) return;
  // Lists of numbers that all have one length fit into the matrix, even if the numbers are ids.
  const bool are_alike = are_bracketed && lengths.size() == 1;
  draft.is_vector = dialect_ == Dialect::dgl ||
                    (are_alike && (are_small || usual > kLongestIdList)) ||
                    table::ColumnProfile(cells, io::DecimalMark::point, {}).guess({}, false).kind ==
                        table::Kind::vector;
  if (draft.is_vector || are_alike) draft.numbers.end = row_.size() + usual;
}

void FeatureCells::end_head() {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    measure_vectors(i);
    if (slots_.emplace_back(draft_.columns[i].numbers).end > kMaxFeatures)
      throw bad_input("{}: has more than {}", table_.name(), count_of(kMaxFeatures, "feature"));
    row_.resize(slots_.back().end, kGap);
  }
  for (const HeadRow& row : head_) {
    place_ = [&] { return row.place; };
    for (std::size_t i = 0; i < columns_.size(); ++i) store(i, row.cells[i], row.numbers[i]);
    draft_.append(row_);
  }
  place_ = [&] { return table_.place(); };
  is_in_head_ = false;
  head_.clear();
}

void FeatureCells::store(std::size_t column, std::string_view cell, const io::Number& number) {
  const Range slots = slots_[column];
  std::ranges::fill(slots.of(std::span(row_)), kGap);
  if (cell.empty() || (number.problem.empty() && std::isnan(number.value))) return;
  if (slots.size() > 1) return store_text(column, cell, store_vector(column, cell));
  if (number.problem.empty()) {
    row_[slots.begin] = static_cast<float>(number.value);
    if (!fits_float(number.value) || has_leading_zero(cell))
      draft_.add_text(column, spell_number(number.value, cell));
    return;
  }
  if (const std::string word = cell.size() <= 5 ? to_lower(cell) : "";
      word == "true" || word == "false") {
    row_[slots.begin] = word == "true" ? 1 : 0;
  } else if (!cell.starts_with('[') || !store_vector(column, cell).empty()) {
    store_text(column, cell, number.problem);
  }
}

std::string FeatureCells::store_vector(std::size_t column, std::string_view cell) {
  const Range slots = slots_[column];
  if (const std::string_view problem = splitter_.parse_vector(cell, vector_); !problem.empty())
    return std::string(problem);
  if (vector_.empty()) return "";
  if (vector_.size() != slots.size())
    return fmt::format("has {}, but the others have {}", count_of(vector_.size(), "value"),
                       slots.size());
  std::ranges::copy(vector_, row_.data() + slots.begin);
  // The numbers may be the codes in a list, whose digits matter.
  const auto may_be_rounded = [](float x) { return double{std::abs(x)} >= kExactInFloat; };
  if (cell.find('"') < cell.size() || cell.find('\'') < cell.size() ||
      std::ranges::any_of(vector_, may_be_rounded)) {
    draft_.add_text(column, cell);
  }
  return "";
}

void FeatureCells::store_text(std::size_t column, std::string_view cell, std::string_view problem) {
  if (problem.empty()) return;
  ColumnDraft& draft = draft_.columns[column];
  // NA keeps its text, since it may be a country.
  if (io::looks_missing(cell)) return draft_.add_text(column, cell);
  if (std::ranges::count(wanted_.missing_values, cell) > 0) return;
  require_utf8(cell, [&] { return fmt::format("{}: {}", place_(), draft.title); });
  draft_.add_text(column, cell);

  const auto message = [&](std::string_view cause) {
    return fmt::format("{}: {}: {} {}", place_(), draft.title, quote(cell), cause);
  };
  if (draft.strays.size() <= table::kMostMissingWords &&
      std::ranges::count(draft.strays, cell, &ColumnDraft::Stray::cell) == 0 &&
      (draft.numbers.size() > 1 || !table::parse_boolean(cell)))
    draft.strays.push_back({std::string(cell), message(problem)});
  if (!draft.not_time.empty()) return;
  const io::Number time = table::parse_time(cell, table::TimeFormat::day_first);
  if (!time.problem.empty() &&
      !table::parse_time(cell, table::TimeFormat::month_first).problem.empty())
    draft.not_time = message(time.problem);
}

void FeatureCells::finish() && {
  if (is_in_head_) end_head();
  if (draft_.rows() == 0) draft_.columns.clear();
  // A model whose columns have no names tells by this digest that a graph has the same matrix.
  Digest digest;
  bool has_numbers = false;
  for (std::size_t i = 0; i < draft_.columns.size(); ++i) {
    if (draft_.counts()[draft_.columns[i].numbers.begin].filled == 0) continue;
    digest.add(table_.key(columns_[i]) + '\n');
    has_numbers = true;
  }
  if (has_numbers && table_.has_names()) nodes_.type.columns_digest = digest.hex();
}

}  // namespace rondo::gnn
