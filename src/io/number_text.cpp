// Implements `NumberRows` for delimited text without a header.
#include <limits>

#include "core/text.hpp"
#include "io/number_rows.hpp"
#include "io/text_table.hpp"

namespace rondo::io {
namespace {

class NumberText final : public NumberRows {
 public:
  explicit NumberText(const Path& path) : table_(File::open(path), {}, /*keeps_empty_rows=*/true) {
    if (table_.width() > kMaxColumns) {
      throw table_.error("there are more than {}", count_of(kMaxColumns, "column"));
    }
    row_.resize(table_.width());
  }

  const std::string& name() const override { return table_.name(); }
  std::string place() const override { return table_.place(); }

  std::span<const double> next() override {
    if (!table_.next()) return {};
    for (std::size_t column = 0; column < row_.size(); ++column) {
      const std::string_view cell = table_.cells()[column];
      const bool is_nan = cell.empty() || (cell.front() > '9' && to_lower(cell) == "nan");
      const Number number = is_nan ? Number{std::numeric_limits<double>::quiet_NaN(), {}}
                                   : parse_number(cell, table_.form().decimal_marks[column]);
      if (!number.problem.empty()) {
        throw table_.error("column {}: {} {}", column + 1, quote(cell), number.problem);
      }
      row_[column] = number.value;
    }
    return row_;
  }

 private:
  TextTable table_;
  std::vector<double> row_;
};

}  // namespace

std::unique_ptr<NumberRows> open_number_text(const Path& path) {
  return std::make_unique<NumberText>(path);
}

}  // namespace rondo::io
