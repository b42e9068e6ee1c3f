#include "rondo/clicks/layout.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/ranges.h>

#include "rondo/clicks/row_parser.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/text.hpp"
#include "rondo/io/cells.hpp"

#include "header.hpp"

namespace rondo::clicks {
namespace {

using Use = Layout::Use;

struct Separator {
  char mark;
  std::string_view name;
};
constexpr std::array<Separator, 4> kSeparators{
    {{'\t', "tab"}, {';', "semicolon"}, {',', "comma"}, {'|', "bar"}}};

constexpr std::size_t kMaxTitleLines = 20;

struct HeadLine {
  std::string_view text;
  std::size_t number;  // From 1.
  std::size_t end;     // The offset of the next line.
};

/// Works out the layout of one file.
class Detector {
 public:
  Detector(const std::string& file, const Schema& schema, const LayoutOptions& options)
      : file_(file), schema_(schema), options_(options) {
    layout_.missing_values = schema.missing_values;
    std::ranges::copy(options.missing_values, std::back_inserter(layout_.missing_values));
  }

  Layout detect(std::string_view head, bool is_whole_file) && {
    take_lines(head, is_whole_file);
    if (!find_header()) {
      refuse_encoded_formats();
      choose_separator();
      infer_columns();
    }
    refuse_unused_options();
    allow_lost_tabs(layout_);
    settle_label();
    return std::move(layout_);
  }

 private:
  std::string place() const { return fmt::format("{}:{}", file_, lines_.front().number); }

  void take_lines(std::string_view head, bool is_whole_file) {
    layout_.leading_bytes = io::start_of_text(head, file_);
    std::size_t number = 1;
    for (std::size_t begin = layout_.leading_bytes; begin < head.size(); ++number) {
      const std::size_t end = std::min(head.find('\n', begin), head.size());
      const std::string_view text = head.substr(begin, end - begin);
      if (lines_.empty()) refuse_endless_line(text, number);
      if (end == head.size() && !is_whole_file) break;
      begin = std::min(end + 1, head.size());
      const auto is_blank = [&](Separator with) { return io::is_blank(text, with.mark); };
      if (std::ranges::none_of(kSeparators, is_blank)) lines_.push_back({text, number, begin});
    }
    if (lines_.empty()) {
      throw bad_input("{}: {}", file_,
                      is_whole_file ? "the file is empty" : "its first 256 KiB hold no row");
    }
  }

  void refuse_endless_line(std::string_view text, std::size_t number) const {
    if (text.find('\r') < text.find_last_not_of('\r') && !io::is_blank(text, ' ')) {
      throw bad_input("{}:{}: its lines end in CR alone; save it with LF or CRLF", file_, number);
    }
    if (text.size() > kMaxLineBytes) {
      throw bad_input("{}:{}: the line is longer than 64 KiB", file_, number);
    }
  }

  void refuse_encoded_formats() const {
    const std::string_view line = lines_.front().text;
    if (std::ranges::count(line, ':') < 2 || line.find(' ') > line.find(':') + 8) return;
    const bool is_slots = line.find(':') < line.find(' ');
    if (!is_slots && line.find(' ') > 2) return;
    throw bad_input("{}: is in {} format, whose values are encoded already; use the raw rows",
                    place(), is_slots ? "PaddlePaddle's slot" : "libffm or libsvm");
  }

  bool is_ignored(std::size_t position, std::string_view name) const {
    return std::ranges::any_of(options_.ignored_columns, [&](const std::string& wanted) {
      return wanted == std::to_string(position + 1) || (!name.empty() && same_name(wanted, name));
    });
  }

  /// The cells that the user did not ask to ignore.
  std::vector<std::string_view> without_ignored(std::span<const std::string_view> names) const {
    std::vector<std::string_view> kept;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!is_ignored(i, names[i])) kept.push_back(names[i]);
    }
    return kept;
  }

  /// Puts the ignored columns back among the others.
  Columns with_ignored(Columns columns, std::span<const std::string_view> names) const {
    for (std::size_t i = 0; i < names.size() && i <= columns.size(); ++i) {
      if (!is_ignored(i, names[i])) continue;
      const std::string name = names[i].empty() ? fmt::format("column {}", i + 1) : quote(names[i]);
      columns.insert(columns.begin() + static_cast<std::ptrdiff_t>(i), {Use::ignored, 0, name});
    }
    return columns;
  }

  /// Takes the header, and any title above it, off the lines.
  bool find_header() {
    for (std::size_t i = 0; i < std::min(lines_.size(), kMaxTitleLines + 1); ++i) {
      const HeadLine line = lines_[i];
      bool is_full_width = false;
      for (const Separator& separator : kSeparators) {
        io::CellSplitter splitter(separator.mark);
        if (!splitter.split(line.text).empty()) continue;
        const auto names = without_ignored(splitter.cells());
        const auto columns = match_header(names, schema_, fmt::format("{}:{}", file_, line.number));
        if (columns) {
          layout_.separator = separator.mark;
          layout_.columns = with_ignored(*columns, splitter.cells());
          layout_.has_header = true;
          layout_.leading_bytes = line.end;
          layout_.leading_lines = line.number;
          lines_.erase(lines_.begin(), lines_.begin() + static_cast<std::ptrdiff_t>(i) + 1);
          return true;
        }
        const auto filled = std::ranges::count_if(names, [](auto cell) { return !cell.empty(); });
        is_full_width |= static_cast<std::size_t>(filled) > schema_.features() / 4;
      }
      if (is_full_width) break;  // A row, which must not be passed over as a title.
    }
    return false;
  }

  void choose_separator() {
    // By the lines that are wide enough with it, and then by the order of the list: semicolons win
    // over the decimal commas between them.
    const auto cells_with = [&](const Separator& separator) {
      std::size_t cells = 0;
      for (const HeadLine& line : lines_) {
        cells += std::min<std::size_t>(std::ranges::count(line.text, separator.mark),
                                       schema_.features() - 1);
      }
      return cells;
    };
    layout_.separator = std::ranges::max(kSeparators, {}, cells_with).mark;
  }

  /// Without a header, the number of cells says whether there is a label.
  void infer_columns() {
    std::map<std::size_t, std::size_t> lines_by_width;
    std::size_t widest_filled = 0;
    io::CellSplitter splitter(layout_.separator);
    for (const HeadLine& line : lines_) {
      if (!splitter.split(line.text).empty()) continue;
      std::span<const std::string_view> cells = splitter.cells();
      ++lines_by_width[cells.size()];
      while (!cells.empty() && cells.back().empty()) cells = cells.first(cells.size() - 1);
      widest_filled = std::max(widest_filled, cells.size());
    }
    if (lines_by_width.empty()) throw bad_input("{}: {}", place(), splitter.split(lines_[0].text));
    const auto lines_of = [](const auto& entry) { return entry.second; };
    const std::size_t usual = std::ranges::max_element(lines_by_width, {}, lines_of)->first;

    const std::vector<std::string_view> unnamed(lines_by_width.rbegin()->first);
    const auto candidate = [&](bool with_label) {
      Layout layout = layout_;
      layout.columns = with_ignored(standard_columns(schema_, with_label), unnamed);
      allow_lost_tabs(layout);
      return layout;
    };
    const auto has_its_width = [&](const Layout& layout) {
      const std::size_t width = layout.columns.size();
      return usual == width ||
             (usual < width && usual >= layout.fewest_cells && lines_by_width.contains(width) &&
              2 * rows_read(layout) > lines_.size());
    };
    Layout labelled = candidate(true);
    const Layout unlabelled = candidate(false);
    if (usual > labelled.columns.size() && widest_filled <= labelled.columns.size()) {
      labelled.columns.resize(usual, {Use::empty, 0, ""});  // Each line ends in a separator.
    }
    if (has_its_width(labelled)) {
      layout_ = labelled;
    } else if (has_its_width(unlabelled)) {
      refuse_possible_label(labelled);
      layout_ = unlabelled;
    } else {
      throw wrong_width(usual, labelled.columns.size());
    }
    refuse_unknown_header();
  }

  std::size_t rows_read(const Layout& layout) const {
    RowParser parser(layout);
    return std::ranges::count_if(lines_, [&](const HeadLine& line) {
      return parser.parse(line.text) != RowParser::Outcome::bad;
    });
  }

  /// Labelled rows that lack their last column are as wide as unlabelled ones.
  void refuse_possible_label(Layout labelled) const {
    labelled.fewest_cells = 0;
    if (rows_read(labelled) < lines_.size()) return;
    throw bad_input(
        "{}: rows have {}, so either the label is missing or the last column is, and the values "
        "fit "
        "both; add a header that names the columns",
        place(), count_of(labelled.columns.size() - 1, "column"));
  }

  void refuse_unknown_header() const {
    io::CellSplitter splitter(layout_.separator);
    splitter.split(lines_.front().text);
    const auto is_word = [&](std::string_view cell) {
      return !cell.empty() && !io::parse_number(cell, layout_.separator).problem.empty();
    };
    const auto cells = splitter.cells();
    if (cells.size() < schema_.features() || !std::ranges::all_of(cells, is_word)) return;
    throw bad_input(
        "{}: the header's names are unknown; remove it, or call the columns {}, {} to {} and {} to "
        "{}",
        place(), schema_.label, schema_.numbers.front(), schema_.numbers.back(),
        schema_.tokens.front(), schema_.tokens.back());
  }

  Error wrong_width(std::size_t width, std::size_t wanted) const {
    std::string advice = "columns are separated by tabs, commas, semicolons or bars";
    if (width > wanted) {
      advice = "drop the others with --ignore-columns (--ignore-columns 1 for an index in front)";
    }
    return bad_input("{}: rows have {}, not {} (a label, {} and {}) or {} without the label; {}",
                     place(), count_of(width, "column"), wanted,
                     count_of(schema_.numbers.size(), "number"),
                     count_of(schema_.tokens.size(), "token"), wanted - 1, advice);
  }

  /// Editors strip the white space at the ends of lines, and empty tokens with it. A file that has
  /// met one has short lines, and none that ends in a tab. In any other, a short row is an error.
  void allow_lost_tabs(Layout& layout) const {
    layout.fewest_cells = layout.columns.size();
    const auto ends_in_tab = [](const HeadLine& line) {
      return line.text.ends_with('\t') || line.text.ends_with("\t\r");
    };
    if (layout.separator != '\t' || std::ranges::any_of(lines_, ends_in_tab)) return;
    std::vector<std::ptrdiff_t> losses;
    for (const HeadLine& line : lines_) {
      const auto lost = std::ssize(layout.columns) - 1 - std::ranges::count(line.text, '\t');
      if (lost > 0) losses.push_back(lost);
    }
    constexpr std::ptrdiff_t plausible_loss = 4;  // For a line that is the only short one.
    if (losses.empty() || (losses.size() == 1 && losses.front() > plausible_loss)) return;
    const auto is_token = [&](std::size_t i) { return layout.columns[i].use == Use::token; };
    std::size_t& fewest = layout.fewest_cells;
    while (fewest >= 2 && is_token(fewest - 1) && is_token(fewest - 2)) --fewest;
  }

  void refuse_unused_options() const {
    for (const std::string& wanted : options_.ignored_columns) {
      bool is_found = false;
      for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
        const Layout::Column& column = layout_.columns[i];
        is_found |= column.use == Use::ignored &&
                    (wanted == std::to_string(i + 1) || same_name(quote(wanted), column.name));
      }
      if (!is_found) throw bad_input("{}: has no column {} to ignore", file_, quote(wanted));
    }
  }

  /// Only its values show that an extra column is the label, and not, say, an id at the other end.
  /// False if the column is empty, as a placeholder for labels is.
  bool holds_labels(std::size_t position) const {
    io::CellSplitter splitter(layout_.separator);
    std::size_t labels = 0;
    std::size_t gaps = 0;
    for (const HeadLine& line : lines_) {
      if (!splitter.split(line.text).empty() || splitter.cells().size() <= position) continue;
      labels += parse_label(splitter.cells()[position], layout_.separator) ? 1 : 0;
      gaps += splitter.cells()[position].empty() ? 1 : 0;
    }
    if (gaps == lines_.size()) return false;
    if (2 * labels >= lines_.size()) return true;
    throw bad_input(
        "{}: rows have {}, but column {} holds no labels; name the extra column with "
        "--ignore-columns",
        place(), count_of(layout_.columns.size(), "column"), position + 1);
  }

  void settle_label() {
    const auto label = std::ranges::find(layout_.columns, Use::label, &Layout::Column::use);
    if (label != layout_.columns.end()) {
      // Even where nobody needs them, labels are checked: they tell a row from a title or a total.
      layout_.label_may_be_empty =
          !options_.needs_label &&
          (layout_.has_header || !holds_labels(label - layout_.columns.begin()));
    } else if (options_.needs_label) {
      throw bad_input(
          "{}: the label is missing: {}; only `rondo ctr infer` reads rows without one", file_,
          layout_.has_header
              ? fmt::format("the header has no column '{}'", schema_.label)
              : fmt::format("rows have {}{}", count_of(schema_.features(), "column"),
                            options_.ignored_columns.empty()
                                ? ""
                                : " after --ignore-columns, which applies to every file"));
    }
  }

  const std::string& file_;
  const Schema& schema_;
  const LayoutOptions& options_;
  std::vector<HeadLine> lines_;  // Those that are not blank.
  Layout layout_;
};

}  // namespace

std::size_t Layout::count(Use use) const { return std::ranges::count(columns, use, &Column::use); }

std::string Layout::describe() const {
  std::vector<std::string_view> ignored;
  for (const Column& column : columns) {
    if (column.use == Use::ignored) ignored.push_back(column.name);
  }
  return fmt::format("{}-separated{}{}{}",
                     std::ranges::find(kSeparators, separator, &Separator::mark)->name,
                     has_header ? ", with a header" : "", ignored.empty() ? "" : ", ignoring ",
                     fmt::join(ignored, ", "));
}

Layout detect_layout(const std::string& file, std::string_view head, bool is_whole_file,
                     const Schema& schema, const LayoutOptions& options) {
  return Detector(file, schema, options).detect(head, is_whole_file);
}

}  // namespace rondo::clicks
