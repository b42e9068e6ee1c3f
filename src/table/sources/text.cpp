#include "table/sources/text.hpp"

#include <algorithm>
#include <array>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/other_formats.hpp"
#include "io/row_reader.hpp"
#include "io/text_survey.hpp"
#include "io/text_table.hpp"

namespace rondo::table {
namespace {

constexpr std::size_t kChunkBytes = 32U << 10U;

/// Makes the batch's columns point at the cells of one row. `mark_of` gives a column's mark.
template <class MarkOf>
void set_columns(Batch& batch, io::Cells cells, const MarkOf& mark_of) {
  // The splitter reuses its array, so the columns of the last row usually fit.
  if (batch.columns.size() == cells.size() &&
      (cells.empty() || batch.columns[0].texts == cells.data()))
    return;
  batch.columns.clear();
  for (std::size_t i = 0; i < cells.size(); ++i) {
    batch.columns.push_back({.texts = &cells[i], .decimal_mark = mark_of(i)});
  }
}

/// Makes the batch one row, which is not split yet.
void set_row(Batch& batch, std::string_view row, char separator) {
  batch.rows = 1;
  batch.note = {.bytes = row};
  if (row.size() > io::kMaxRowBytes || !io::is_blank(row, separator)) return;
  const bool has_cells = row.find(separator) != std::string_view::npos;
  batch.note.content = has_cells ? RowNote::Content::empty_cells : RowNote::Content::nothing;
}

/// Completes the batch from the splitter that has split its row.
template <class MarkOf>
void set_cells(Batch& batch, const io::CellSplitter& splitter, char separator,
               const MarkOf& mark_of) {
  RowNote& note = batch.note;
  if (note.is_empty()) return batch.columns.clear();
  note.problem = splitter.problem();
  note.is_standard = separator == '\t' && splitter.was_plain() && !note.bytes.ends_with('\r');
  set_columns(batch, note.problem.empty() ? splitter.cells() : io::Cells(), mark_of);
}

/// Throws if the line is in a format for click logs whose values are no longer raw.
void refuse_encoded_formats(std::string_view line, const std::string& place) {
  // Times of day have colons too, but stand between separators.
  if (line.find_first_of(",;|\x01") != std::string_view::npos ||
      line.find("::") != std::string_view::npos || std::ranges::count(line, '\t') > 1) {
    return;
  }
  if (std::ranges::count(line, ':') < 2 || line.find(' ') > line.find(':') + 8) return;
  const bool is_slots = line.find(':') < line.find(' ');
  if (!is_slots && line.find(' ') > 2) return;
  throw bad_input("{}: is in {} format, whose values are encoded already; use the raw rows", place,
                  is_slots ? "PaddlePaddle's slot" : "libffm or libsvm");
}

/// What both kinds of text source share.
class TextSource : public Source {
 public:
  std::string place(std::size_t record) const override {
    return fmt::format("{}:{}", info_.name, record == 0 ? top_line_ : leading_lines_ + record);
  }

 protected:
  void set_form(const io::TextForm& form) {
    constexpr std::array<std::string_view, 6> words{"\\x01", "tab", "semicolon",
                                                    "comma", "bar", "double-colon"};
    const std::size_t index = io::kSeparators.find(form.dialect.separator);
    info_.format = fmt::format("{}-separated{}{}", index < words.size() ? words[index] : "space",
                               form.dialect.has_escapes ? ", with backslash escapes" : "",
                               form.names.empty() ? "" : ", with a header");
    info_.column_names = form.names;
    info_.unnamed_width = form.width;
    info_.dialect = form.dialect;
    info_.decimal_marks = form.decimal_marks;
  }

  std::size_t top_line_ = 1;       // The header's line, or else the first row's.
  std::size_t leading_lines_ = 0;  // The title and the header.
};

/// A plain file whose chunks are ranges of 32 KiB. A row belongs to the chunk in which it starts.
class TextFile final : public TextSource {
 public:
  TextFile(const InputFile& input, const io::FormHints& hints)
      : file_(input.file), rows_{0, file_.size()} {
    info_.name = input.name;
    io::LineReader lines(file_, rows_, rows_, io::kMaxRowBytes);
    rows_.begin = io::start_of_text(io::look_at_head(lines).text, input.name);
    lines.skip(rows_.begin);
    const io::Head head = io::look_at_head(lines);
    io::refuse_other_text(head.text, input.name);
    io::TextForm form = io::detect_form(head.text, hints);
    if (form.rows == 0) {
      if (head.is_whole) return;
      throw bad_input("{}: its first 256 KiB hold no row", input.name);
    }
    std::vector<std::string_view> rows = io::split_rows(head.text, form.splitter());
    const std::string_view top =
        form.names.empty() ? rows.front() : head.text.substr(form.top.begin, form.top.size());
    top_line_ = 1 + std::count(head.text.data(), top.data(), '\n');
    refuse_shapeless(form, rows.front(), hints);
    if (!form.names.empty()) {
      std::erase_if(rows, [&](std::string_view row) { return row.data() <= top.data(); });
      take_header(form, top);
    }
    mean_row_bytes_ = head.text.size() / form.rows;
    io::survey_rows(form, head.text, hints.usual, [&](std::size_t bytes, const auto& visit) {
      return visit_spread_rows(form, bytes, visit);
    });
    set_form(form);
    info_.chunks = ceil_div(rows_.size(), kChunkBytes);
    // Editors strip the white space at the ends of lines, and the last empty cells with it. That
    // has not happened to a file in which some row still ends in a tab.
    const auto ends_in_tab = [](std::string_view row) {
      return row.ends_with('\t') || row.ends_with("\t\r");
    };
    info_.may_lack_last_cells =
        form.dialect.separator == '\t' && std::ranges::none_of(rows, ends_in_tab);
  }

  std::unique_ptr<Reader> read(Range chunks) const override {
    const Range starts{chunks.begin * kChunkBytes, chunks.end * kChunkBytes};
    return std::make_unique<RangeReader>(*this, starts.moved_by(rows_.begin));
  }

  std::unique_ptr<Reader> sample(std::size_t part, std::size_t parts) const override {
    constexpr std::size_t fewest_rows = 16;
    const std::size_t bytes =
        std::clamp<std::size_t>(fewest_rows * mean_row_bytes_, 128U << 10U, 2U << 20U);
    return std::make_unique<RangeReader>(*this, start_of_share(part, parts, bytes));
  }

 private:
  /// Reads the rows that start in a range of bytes.
  class RangeReader final : public Reader {
   public:
    RangeReader(const TextFile& source, Range starts)
        : source_(source),
          separator_(source.info_.dialect.separator),
          rows_(source.file_, source.rows_, starts,
                io::CellSplitter(source.info_.dialect, source.info_.width())) {}

    bool next(Batch& batch) override {
      const std::optional<io::Line> row = rows_.next();
      if (!row) return false;
      set_row(batch, row->text, separator_);
      batch.chunk = (row->offset - source_.rows_.begin) / kChunkBytes;
      batch.note.is_cut = !row->is_terminated;
      batch.note.line_breaks = rows_.line_breaks();
      if (source_.repeats_header(row->text)) batch.note.content = RowNote::Content::header;
      return true;
    }

    void decode(Batch& batch) override {
      set_cells(batch, rows_.split(), separator_,
                [&](std::size_t column) { return source_.info_.mark_of(column); });
    }

   private:
    const TextFile& source_;
    char separator_;
    io::RowReader rows_;
  };

  /// Throws if the text is no table, as far as that can be told without a schema.
  void refuse_shapeless(const io::TextForm& form, std::string_view first_row,
                        const io::FormHints& hints) const {
    if (first_row.size() > io::kMaxRowBytes) {
      throw bad_input("{}: the line is longer than 16 MiB", place(0));
    }
    const bool is_ragged = hints.width == 0 && 2 * form.fitting_rows < form.rows;
    if (is_ragged || form.names.empty()) refuse_encoded_formats(first_row, place(0));
    if (!is_ragged) return;
    throw bad_input("{}: most rows differ in their number of columns, or have one; {}", place(0),
                    kSeparatorAdvice);
  }

  void take_header(const io::TextForm& form, std::string_view header) {
    leading_lines_ = top_line_ + std::ranges::count(header, '\n');
    rows_.begin = std::min(rows_.begin + form.top.end + 1, rows_.end);
    // A row might equal a header that has one name, or only numbers.
    const auto is_word = [](const std::string& name) {
      return !name.empty() && !io::is_number(name);
    };
    if (form.width > 1 && std::ranges::any_of(form.names, is_word)) header_ = header;
  }

  /// Whether the row is the header of another file that was appended to this one.
  bool repeats_header(std::string_view row) const {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (header_.empty()) return false;
    return header_ == row.substr(row.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  }

  /// Returns the first `bytes` of one of `parts` equal parts of the rows.
  Range start_of_share(std::size_t part, std::size_t parts, std::size_t bytes) const {
    const Range share = rows_.share(part, parts);
    return share.intersection({0, share.begin + bytes});
  }

  /// Visits the rows in `bytes` from all over the file, since it may be sorted. Returns whether
  /// those are all its rows.
  bool visit_spread_rows(const io::TextForm& form, std::size_t bytes,
                         const io::RowVisitor& visit) const {
    const std::size_t parts = bytes >= rows_.size() ? 1 : std::max<std::size_t>(bytes >> 16U, 1);
    for (std::size_t part = 0; part < parts; ++part) {
      io::RowReader rows(file_, rows_, start_of_share(part, parts, bytes / parts), form.splitter());
      while (const std::optional<io::Line> row = rows.next()) visit(row->text);
    }
    return bytes >= rows_.size();
  }

  const io::File& file_;
  Range rows_;  // The bytes after the header.
  std::string header_;
  std::size_t mean_row_bytes_ = 0;
};

/// A file that may be compressed or a pipe. It is one chunk, and can be read once. All rows have
/// the same width, since `io::TextTable` throws at any other.
class TextStream final : public TextSource {
 public:
  TextStream(const InputFile& input, const OpenOptions& options)
      : table_(
            std::make_unique<io::TextTable>(input.file, options.hints, options.keeps_empty_rows)) {
    info_.name = input.name;
    set_form(table_->form());
    info_.chunks = table_->width() == 0 ? 0 : 1;
    info_.preview = table_->preview();
    if (info_.has_names()) top_line_ = leading_lines_ = table_->line_number();
  }

  std::unique_ptr<Reader> read(Range /*chunks*/) const override {
    return std::make_unique<StreamReader>(*table_, leading_lines_);
  }

 private:
  class StreamReader final : public Reader {
   public:
    StreamReader(io::TextTable& table, std::size_t last_line)
        : table_(table), last_line_(last_line) {}

    bool next(Batch& batch) override {
      if (table_.next()) {
        batch.rows = 1;
        // The line breaks inside the last row count among these.
        batch.note.skipped = table_.line_number() - last_line_ - 1;
        last_line_ = table_.line_number();
        set_columns(batch, table_.cells(),
                    [&](std::size_t column) { return table_.form().decimal_marks[column]; });
        return true;
      }
      if (table_.empty_rows() > 0) {
        log::warning("{}: passed over {} in which every cell is empty", table_.name(),
                     count_of(table_.empty_rows(), "row"));
      }
      return false;
    }

   private:
    io::TextTable& table_;
    std::size_t last_line_;
  };

  std::unique_ptr<io::TextTable> table_;
};

/// A header that comes from no file, and has no rows.
class CallersHeader final : public TextSource {
 public:
  CallersHeader(std::string_view line, const io::FormHints& hints) {
    info_.name = "header";
    line.remove_prefix(io::start_of_text(line, info_.name));
    io::TextForm form = io::detect_form(line, hints);
    if (form.dialect.separator == hints.usual.separator) form.dialect = hints.usual;
    set_form(form);
  }

  std::unique_ptr<Reader> read(Range /*chunks*/) const override {
    return std::make_unique<NoRows>();
  }

 private:
  class NoRows final : public Reader {
    bool next(Batch& /*batch*/) override { return false; }
  };
};

class CallersLine final : public Reader {
 public:
  CallersLine(const std::string_view* line, const io::Dialect& dialect, std::size_t width)
      : line_(line), dialect_(dialect), splitter_(dialect, width) {}

  bool next(Batch& batch) override {
    set_row(batch, *line_, dialect_.separator);
    return true;
  }

  void decode(Batch& batch) override {
    splitter_.split(batch.note.bytes);
    set_cells(batch, splitter_, dialect_.separator,
              [&](std::size_t /*column*/) { return dialect_.usual_mark(); });
  }

 private:
  const std::string_view* line_;
  io::Dialect dialect_;
  io::CellSplitter splitter_;
};

}  // namespace

std::unique_ptr<Source> open_text(const InputFile& input, const OpenOptions& options) {
  if (options.is_read_once) return std::make_unique<TextStream>(input, options);
  return std::make_unique<TextFile>(input, options.hints);
}

std::unique_ptr<Source> open_header(std::string_view line, const OpenOptions& options) {
  return std::make_unique<CallersHeader>(line, options.hints);
}

Cursor read_lines(const std::string_view* line, const io::Dialect& dialect, std::size_t width) {
  return Cursor(std::make_unique<CallersLine>(line, dialect, width));
}

}  // namespace rondo::table
