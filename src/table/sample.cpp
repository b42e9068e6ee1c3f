#include "table/sample.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/cells.hpp"
#include "io/line_reader.hpp"
#include "table/header.hpp"
#include "table/layout.hpp"
#include "table/row_parser.hpp"

namespace rondo::table {
namespace {

// Logs are often sorted by time, or by their labels, so the start alone would mislead.
constexpr std::size_t kStretches = 32;
constexpr std::size_t kStretchBytes = 128U << 10U;

using Texts = std::vector<std::string>;

/// The lines of a head, split at one separator. One that cannot be split has no cells.
struct Grid {
  Grid(const Head& head, char mark) : separator(mark) {
    io::CellSplitter splitter(mark);
    std::map<std::size_t, std::size_t> lines_by_width;
    for (const Head::Line& line : head.lines) {
      const Cells cells = splitter.split(line.text).empty() ? splitter.cells() : Cells();
      lines.emplace_back(cells.begin(), cells.end());
      if (cells.size() >= 2) ++lines_by_width[cells.size()];
    }
    for (const auto& [cells, count] : lines_by_width) {
      // Tabs stand in no cell, and may have been stripped from the ends of lines.
      if (count >= lines_by_width[width]) width = cells;
      support = mark == '\t' ? support + count : std::max(support, count);
    }
  }

  char separator;
  std::vector<Texts> lines;
  std::size_t width = 0;    // The usual one.
  std::size_t support = 0;  // How many lines speak for this separator.
};

Grid split_best(const Head& head) {
  std::optional<Grid> best;
  for (const Separator& separator : kSeparators) {
    Grid grid(head, separator.mark);
    if (!best || std::tie(grid.support, grid.width) > std::tie(best->support, best->width)) {
      best = std::move(grid);
    }
  }
  if (2 * best->support < head.lines.size()) {
    head.refuse_encoded_formats();
    throw bad_input(
        "{}: most rows differ in their number of columns, or have one; columns are separated by "
        "tabs, commas, semicolons or bars",
        head.place());
  }
  return std::move(*best);
}

/// 1 if a cell looks like the name of its column, -1 if like one of its values, and else 0.
int vote(const Grid& grid, std::size_t line, std::size_t column) {
  const auto is_number = [&](std::string_view cell) {
    return io::parse_number(cell, grid.separator).problem.empty();
  };
  const std::string& top = grid.lines[line][column];
  if (top.empty() || looks_missing(top)) return 0;
  if (is_number(top)) return -1;
  std::set<std::string_view> values;
  std::size_t filled = 0;
  std::size_t numbers = 0;
  for (const Texts& cells : std::span(grid.lines).subspan(line + 1)) {
    if (cells.size() <= column || cells[column].empty() || cells == grid.lines[line]) continue;
    values.insert(cells[column]);
    ++filled;
    numbers += is_number(cells[column]) ? 1 : 0;
  }
  if (values.contains(top)) return -1;
  return 2 * numbers > filled || 5 * values.size() <= filled || is_label_name(top) ? 1 : 0;
}

/// As pandas writes the columns of an array: 0, 1, 2, ...
bool is_bare_numbering(const Texts& line) {
  std::vector<std::string_view> cells(line.begin(), line.end());
  if (!cells.empty() && cells.front().empty()) cells.erase(cells.begin());
  return numbers_the_columns(cells) && (cells.front() == "0" || cells.front() == "1");
}

/// Its place among the lines, where any before it are titles.
std::optional<std::size_t> find_header(const Grid& grid) {
  for (std::size_t i = 0; i < std::min(grid.lines.size(), kMaxTitleLines + 1); ++i) {
    const Texts& cells = grid.lines[i];
    const std::size_t filled = cells.size() - std::ranges::count(cells, std::string());
    if (cells.size() >= grid.width && 2 * filled > cells.size()) {
      int votes = 0;
      for (std::size_t column = 0; column < cells.size(); ++column) votes += vote(grid, i, column);
      if (votes > 0 || is_bare_numbering(cells)) return i;
      break;
    }
  }
  return std::nullopt;
}

/// Leaves out rows that are malformed, which reading the log will report.
void add_rows(Sample& sample, const io::File& file, Range text, const Texts& header) {
  io::CellSplitter splitter(sample.separator);
  const std::size_t width = sample.cells.size();
  for (std::size_t stretch = 0; stretch < kStretches; ++stretch) {
    Range starts = text.share(stretch, kStretches);
    starts.end = std::min(starts.end, starts.begin + kStretchBytes);
    io::LineReader lines(file, text, starts, kMaxLineBytes);
    while (const std::optional<io::Line> line = lines.next()) {
      if (io::is_blank(line->text, sample.separator) || !splitter.split(line->text).empty()) {
        continue;
      }
      const Cells cells = splitter.cells();
      const bool may_be_stripped = sample.separator == '\t' && 2 * cells.size() > width;
      if (cells.size() > width || (cells.size() < width && !may_be_stripped)) continue;
      if (std::ranges::equal(cells, header)) continue;
      for (std::size_t i = 0; i < width; ++i) {
        sample.cells[i].emplace_back(i < cells.size() ? cells[i] : "");
      }
    }
  }
}

}  // namespace

Sample Sample::take(const Head& head, const io::File& file) {
  const Grid grid = split_best(head);
  const std::optional<std::size_t> place = find_header(grid);
  if (!place) head.refuse_encoded_formats();
  const Texts header = place ? grid.lines[*place] : Texts();
  const std::size_t width = place ? header.size() : grid.width;
  if (width > kMaxColumns) {
    throw bad_input("{}: has {}; the limit is {}", head.file, count_of(width, "column"),
                    fmt::group_digits(kMaxColumns));
  }
  Sample sample{grid.separator, place && !is_bare_numbering(header) ? header : Texts(width),
                std::vector<Texts>(width)};
  add_rows(sample, file, {place ? head.lines[*place].end : head.start, file.size()}, header);
  if (sample.rows() == 0) {
    throw bad_input("{}: holds no row of {}", head.file, count_of(width, "column"));
  }
  // Each line may end in a separator.
  while (sample.cells.size() > 1 && sample.names.back().empty() &&
         std::ranges::all_of(sample.cells.back(), &std::string::empty)) {
    sample.names.pop_back();
    sample.cells.pop_back();
  }
  return sample;
}

}  // namespace rondo::table
