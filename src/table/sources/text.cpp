#include "table/sources/text.hpp"

#include <algorithm>
#include <array>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/line_reader.hpp"
#include "io/text_table.hpp"

namespace rondo::table {
namespace {

constexpr std::size_t kMaxLineBytes = 64U << 10U;
constexpr std::size_t kHeadBytes = 4 * kMaxLineBytes;  // The form is detected from these.
constexpr std::size_t kChunkBytes = 32U << 10U;
constexpr std::size_t kSampleBytes = 128U << 10U;  // For each part of a sample.

/// Makes the batch's columns point at the cells of one row.
void set_columns(Batch& batch, io::Cells cells) {
  // The splitter reuses its array, so the columns of the last row usually fit.
  if (batch.columns.size() == cells.size() &&
      (cells.empty() || batch.columns[0].texts == cells.data()))
    return;
  batch.columns.clear();
  for (const std::string_view& cell : cells) batch.columns.push_back({.texts = &cell});
}

/// The part of a reader that turns a line into a batch.
class LineDecoder : public Reader {
 public:
  explicit LineDecoder(char separator) : separator_(separator), splitter_(separator) {}

  void decode(Batch& batch) override {
    RowNote& note = batch.note;
    if (note.is_empty()) return set_columns(batch, {});
    note.problem = note.bytes.size() > kMaxLineBytes ? "the line is longer than 64 KiB"
                                                     : splitter_.split(note.bytes);
    note.is_standard = separator_ == '\t' && splitter_.was_plain() && !note.bytes.ends_with('\r');
    set_columns(batch, note.problem.empty() ? splitter_.cells() : io::Cells());
  }

 protected:
  void set_line(Batch& batch, std::string_view line) const {
    batch.rows = 1;
    batch.note = {.bytes = line};
    if (line.size() > kMaxLineBytes || !io::is_blank(line, separator_)) return;
    const bool has_cells = line.find(separator_) != std::string_view::npos;
    batch.note.content = has_cells ? RowNote::Content::empty_cells : RowNote::Content::nothing;
  }

 private:
  char separator_;
  io::CellSplitter splitter_;
};

/// Throws if the line is in a format for click logs whose values are no longer raw.
void refuse_encoded_formats(std::string_view line, const std::string& place) {
  // Times of day have colons too, but stand between separators.
  if (line.find_first_of(",;|") != std::string_view::npos || std::ranges::count(line, '\t') > 1) {
    return;
  }
  if (std::ranges::count(line, ':') < 2 || line.find(' ') > line.find(':') + 8) return;
  const bool is_slots = line.find(':') < line.find(' ');
  if (!is_slots && line.find(' ') > 2) return;
  throw bad_input("{}: is in {} format, whose values are encoded already; use the raw rows", place,
                  is_slots ? "PaddlePaddle's slot" : "libffm or libsvm");
}

/// Returns the complete lines in the start of a file, without the blank ones. Throws if there is
/// none, or if the file is not made of lines.
std::vector<std::string_view> lines_in_head(const std::string& name, std::string_view head,
                                            bool is_whole_file) {
  std::vector<std::string_view> lines;
  const std::vector<std::string_view> all = split_at(head, "\n");
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string_view line = all[i];
    if (lines.empty() && line.find('\r') < line.find_last_not_of('\r') &&
        !io::is_blank(line, ' ')) {
      throw bad_input("{}:{}: its lines end in CR alone; save it with LF or CRLF", name, i + 1);
    }
    if (lines.empty() && line.size() > kMaxLineBytes) {
      throw bad_input("{}:{}: the line is longer than 64 KiB", name, i + 1);
    }
    const auto is_blank = [&](char separator) { return io::is_blank(line, separator); };
    const bool is_complete = is_whole_file || i + 1 < all.size();
    if (is_complete && std::ranges::none_of(io::kSeparators, is_blank)) lines.push_back(line);
  }
  if (!lines.empty()) return lines;
  throw bad_input("{}: {}", name,
                  is_whole_file ? "the file is empty" : "its first 256 KiB hold no row");
}

/// What both kinds of text source share.
class TextSource : public Source {
 public:
  std::string place(std::size_t record) const override {
    return fmt::format("{}:{}", info_.name, record == 0 ? top_line_ : leading_lines_ + record);
  }

 protected:
  void set_form(const std::string& name, const io::TextForm& form) {
    constexpr std::array<std::string_view, 6> words{"\\x01", "tab", "semicolon",
                                                    "comma", "bar", "colon"};
    const std::size_t index = io::kSeparators.find(form.separator);
    info_.name = name;
    info_.format = fmt::format("{}-separated{}", index < words.size() ? words[index] : "space",
                               form.has_header ? ", with a header" : "");
    info_.unnamed_width = form.width;
    info_.decimal_mark = form.decimal_mark();
    info_.separator = form.separator;
  }

  std::size_t top_line_ = 1;       // The header's line, or else the first row's.
  std::size_t leading_lines_ = 0;  // The title and the header.
};

/// A plain file whose chunks are ranges of 32 KiB. A line belongs to the chunk in which it starts.
class TextFile final : public TextSource {
 public:
  /// `head` is the start of the file. Without a file, it is all the text that there is.
  TextFile(const std::string& name, const io::File* file, std::string_view head,
           const io::FormHints& hints)
      : file_(file),
        rows_{io::start_of_text(head, name), file != nullptr ? file->size() : head.size()} {
    std::vector<std::string_view> lines =
        lines_in_head(name, head.substr(rows_.begin), head.size() == rows_.end);
    const io::TextForm form = io::detect_form(lines, hints);
    set_form(name, form);
    const std::string_view top = lines[form.has_header ? form.title_lines : 0];
    top_line_ = 1 + std::count(head.data(), top.data(), '\n');

    const bool is_ragged = hints.width == 0 && 2 * form.fitting_lines < lines.size();
    if (file != nullptr && (is_ragged || !form.has_header))
      refuse_encoded_formats(lines[0], place(0));
    if (is_ragged) {
      throw bad_input(
          "{}: most rows differ in their number of columns, or have one; columns are separated by "
          "tabs, commas, semicolons or bars",
          place(0));
    }
    if (form.has_header) {
      io::CellSplitter splitter(form.separator);
      splitter.split(top);
      info_.column_names.assign(splitter.cells().begin(), splitter.cells().end());
      header_ = top;
      leading_lines_ = top_line_;
      rows_.begin = std::min<std::size_t>(top.data() - head.data() + top.size() + 1, rows_.end);
    }
    info_.chunks = file != nullptr ? ceil_div(rows_.size(), kChunkBytes) : 0;
    // Editors strip the white space at the ends of lines, and the last empty cells with it. That
    // has not happened to a file in which some row still ends in a tab.
    const auto ends_in_tab = [](std::string_view line) {
      return line.ends_with('\t') || line.ends_with("\t\r");
    };
    const auto rows = std::span(lines).subspan(form.has_header ? form.title_lines + 1 : 0);
    info_.may_lack_last_cells = form.separator == '\t' && std::ranges::none_of(rows, ends_in_tab);
  }

  std::unique_ptr<Reader> read(Range chunks) const override {
    const Range starts{chunks.begin * kChunkBytes, chunks.end * kChunkBytes};
    return std::make_unique<RangeReader>(*this, starts.moved_by(rows_.begin));
  }

  std::unique_ptr<Reader> sample(std::size_t part, std::size_t parts) const override {
    const Range share = rows_.share(part, parts);
    return std::make_unique<RangeReader>(*this,
                                         share.intersection({0, share.begin + kSampleBytes}));
  }

 private:
  /// Reads the lines that start in a range of bytes.
  class RangeReader final : public LineDecoder {
   public:
    RangeReader(const TextFile& source, Range starts)
        : LineDecoder(source.info_.separator),
          source_(source),
          lines_(*source.file_, source.rows_, starts, kMaxLineBytes) {}

    bool next(Batch& batch) override {
      const std::optional<io::Line> line = lines_.next();
      if (!line) return false;
      set_line(batch, line->text);
      batch.chunk = (line->offset - source_.rows_.begin) / kChunkBytes;
      batch.note.is_cut = !line->is_terminated;
      if (!line->text.empty() && line->text == source_.header_)
        batch.note.content = RowNote::Content::header;
      return true;
    }

   private:
    const TextFile& source_;
    io::LineReader lines_;
  };

  const io::File* file_;
  Range rows_;  // The bytes after the header.
  std::string header_;
};

/// A file that may be compressed or a pipe. It is one chunk, and can be read once. All rows have
/// the same width, since `io::TextTable` throws at any other.
class TextStream final : public TextSource {
 public:
  TextStream(const InputFile& input, const OpenOptions& options)
      : table_(
            std::make_unique<io::TextTable>(input.file, options.hints, options.keeps_empty_rows)) {
    set_form(input.name, table_->form());
    info_.chunks = 1;
    if (table_->form().has_header) {
      table_->skip_header();
      info_.column_names.assign(table_->cells().begin(), table_->cells().end());
      top_line_ = leading_lines_ = table_->line_number();
      return;
    }
    // The preview keeps the rows that were read ahead, up to about a million cells.
    constexpr std::size_t most_cells = 1U << 20U;
    while (info_.preview.size() * table_->width() < most_cells) {
      std::vector<std::string> row = table_->peek(info_.preview.size());
      if (row.empty()) break;
      info_.preview.push_back(std::move(row));
    }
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
        batch.note.skipped = table_.line_number() - last_line_ - 1;
        last_line_ = table_.line_number();
        set_columns(batch, table_.cells());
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

class CallersLine final : public LineDecoder {
 public:
  CallersLine(const std::string_view* line, char separator) : LineDecoder(separator), line_(line) {}

  bool next(Batch& batch) override {
    set_line(batch, *line_);
    return true;
  }

 private:
  const std::string_view* line_;
};

}  // namespace

std::unique_ptr<Source> open_text(const InputFile& input, const OpenOptions& options) {
  if (options.is_read_once) return std::make_unique<TextStream>(input, options);
  const std::string head = input.file.read_text(0, std::min(input.file.size(), kHeadBytes));
  return std::make_unique<TextFile>(input.name, &input.file, head, options.hints);
}

std::unique_ptr<Source> open_header(std::string_view line, const OpenOptions& options) {
  return std::make_unique<TextFile>("header", nullptr, line, options.hints);
}

Cursor read_lines(const std::string_view* line, char separator) {
  return Cursor(std::make_unique<CallersLine>(line, separator),
                io::TextForm{separator}.decimal_mark());
}

}  // namespace rondo::table
