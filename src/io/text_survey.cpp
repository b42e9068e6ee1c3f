#include "io/text_survey.hpp"

#include <algorithm>
#include <optional>
#include <vector>

namespace rondo::io {
namespace {

/// What the cells of one column show about one of the two marks.
struct MarkUse {
  bool is_seen = false;     // Some number has it.
  bool is_decimal = false;  // In some number it cannot group thousands.
};

struct ColumnMarks {
  void add(std::string_view cell) {
    const auto is_mark = [](char c) { return c == '.' || c == ','; };
    const auto last = std::find_if(cell.rbegin(), cell.rend(), is_mark);
    if (last == cell.rend()) return;
    const bool is_doubtful = may_group_digits(cell);
    if (!is_doubtful && !is_number(cell, DecimalMark::point_or_comma)) {
      has_lists |= cell.find(',') != std::string_view::npos;
      return;
    }
    MarkUse& use = *last == '.' ? point : comma;
    use.is_seen = true;
    use.is_decimal |= !is_doubtful;
  }

  /// Returns the mark that the column's own values show, if any. Unless semicolons separate the
  /// cells, a point needs no proof, and a comma might also separate the values of a list.
  std::optional<DecimalMark> shown(char separator) const {
    if (separator != ';' && (has_lists || (point.is_seen && !comma.is_decimal))) {
      return point.is_seen ? std::optional(DecimalMark::point) : std::nullopt;
    }
    if (point.is_decimal && comma.is_decimal) {
      return separator == ';' ? DecimalMark::point_or_comma : DecimalMark::point;
    }
    if (point.is_decimal) return DecimalMark::point;
    return comma.is_decimal ? std::optional(DecimalMark::comma) : std::nullopt;
  }

  bool is_doubtful(char separator) const {
    return (point.is_seen || comma.is_seen) && !has_lists && !shown(separator);
  }

  MarkUse point;
  MarkUse comma;
  bool has_lists = false;  // Some cell has a comma and is no number.
};

class Survey {
 public:
  Survey(const TextForm& form, const Dialect& usual)
      : separator_(form.dialect.separator),
        usual_(usual.separator == separator_ ? usual : Dialect{separator_}),
        without_escapes_({separator_, false}, form.width),
        with_escapes_({separator_, true}, form.width),
        columns_(form.width) {}

  void add(std::string_view row) {
    if (!is_row(without_escapes_, row)) return;
    for (std::size_t i = 0; i < without_escapes_.cells().size(); ++i) {
      columns_[i].add(without_escapes_.cells()[i]);
    }
    if (row.find('\\') == std::string_view::npos || !is_row(with_escapes_, row)) return;
    // A row is evidence if it is read one way even by the splitter that prefers the other.
    if (without_escapes_.was_escaped()) ++votes_for_escapes_;
    if (!with_escapes_.was_escaped()) --votes_for_escapes_;
    has_backslashes_ |= !std::ranges::equal(with_escapes_.cells(), without_escapes_.cells());
  }

  /// Whether rows beyond those seen could well change the result.
  bool needs_wider_sample() const {
    const auto has_commas = [](const ColumnMarks& c) { return c.comma.is_seen && !c.has_lists; };
    return separator_ == ';' || has_backslashes_ || std::ranges::any_of(columns_, has_commas);
  }

  bool has_doubtful_column() const {
    return std::ranges::any_of(columns_,
                               [&](const ColumnMarks& c) { return c.is_doubtful(separator_); });
  }

  void apply(TextForm& form) const {
    form.dialect.has_escapes =
        votes_for_escapes_ == 0 ? usual_.has_escapes : votes_for_escapes_ > 0;
    const auto is_shown = [&](DecimalMark mark) {
      return std::ranges::any_of(
          columns_, [&](const ColumnMarks& column) { return column.shown(separator_) == mark; });
    };
    const bool has_points = is_shown(DecimalMark::point) || is_shown(DecimalMark::point_or_comma);
    const bool has_commas = is_shown(DecimalMark::comma) || is_shown(DecimalMark::point_or_comma);
    // The usual mark holds unless a column shows the other.
    std::optional<DecimalMark> common = usual_.decimal_mark;
    if (common == DecimalMark::point ? has_commas : has_points) common.reset();

    form.decimal_marks.clear();
    for (const ColumnMarks& column : columns_) {
      const bool may_have_commas =
          separator_ == ';' || (!column.has_lists && (has_commas || column.comma.is_seen));
      const DecimalMark either = may_have_commas ? DecimalMark::point_or_comma : DecimalMark::point;
      const bool takes_common = common && (separator_ == ';' || !column.has_lists) &&
                                (!column.comma.is_seen || common == DecimalMark::comma);
      form.decimal_marks.push_back(
          column.shown(separator_).value_or(takes_common ? *common : either));
    }
    if (!common && has_points != has_commas && !has_doubtful_column()) {
      if (has_commas) common = DecimalMark::comma;
      if (has_points && separator_ == ';') common = DecimalMark::point;
    }
    form.dialect.decimal_mark = common;
  }

 private:
  bool is_row(CellSplitter& splitter, std::string_view row) const {
    return splitter.split(row).empty() && splitter.cells().size() <= columns_.size();
  }

  char separator_;
  Dialect usual_;
  CellSplitter without_escapes_;
  CellSplitter with_escapes_;
  std::vector<ColumnMarks> columns_;
  std::ptrdiff_t votes_for_escapes_ = 0;
  bool has_backslashes_ = false;  // Whether they make a difference in some row.
};

}  // namespace

void survey_rows(TextForm& form, std::string_view head, const Dialect& usual,
                 const RowSampler& sample) {
  Survey survey(form, usual);
  const RowVisitor add = [&](std::string_view row) { survey.add(row); };
  const auto has = [&](char c) { return head.find(c) != std::string_view::npos; };
  const char separator = form.dialect.separator;
  const bool may_have_commas = separator == ';' || has(separator == ',' ? '"' : ',');
  if (may_have_commas || has('\\') || usual.decimal_mark) {
    bool is_done = sample(head.size(), add) || !survey.needs_wider_sample();
    is_done = is_done || sample(std::size_t{2} << 20U, add) || !survey.has_doubtful_column();
    if (!is_done) sample(std::size_t{64} << 20U, add);
  }
  survey.apply(form);
}

}  // namespace rondo::io
