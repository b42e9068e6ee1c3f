#include "table/parts.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>

#include "core/text.hpp"
#include "io/decompress.hpp"
#include "table/sources/frame.hpp"

namespace rondo::table {
namespace {

class KeyedSource final : public Source {
 public:
  KeyedSource(std::unique_ptr<Source> file, std::span<const io::PartitionKey> keys)
      : Source(file->info()), file_(std::move(file)) {
    for (const io::PartitionKey& key : keys) {
      if (std::ranges::count(info_.column_names, to_lower(key.name), to_lower) > 0) continue;
      values_.emplace_back(io::trim(key.value));
      if (info_.has_names()) info_.column_names.push_back(key.name);
      ++info_.unnamed_width;
      for (std::vector<std::string>& row : info_.preview) row.push_back(values_.back());
    }
    info_.key_columns = values_.size();
    info_.may_lack_last_cells = false;  // The keys follow them.
  }

  std::unique_ptr<Reader> read(Range chunks) const override {
    return std::make_unique<KeyedReader>(*this, file_->read(chunks));
  }
  std::unique_ptr<Reader> sample(std::size_t part, std::size_t parts) const override {
    return std::make_unique<KeyedReader>(*this, file_->sample(part, parts));
  }
  std::string place(std::size_t record) const override { return file_->place(record); }

 private:
  class KeyedReader final : public Reader {
   public:
    KeyedReader(const KeyedSource& source, std::unique_ptr<Reader> file)
        : source_(source), file_(std::move(file)), cells_(source.values_.size()) {}

    bool next(Batch& batch) override {
      if (!file_->next(own_)) return false;
      batch.chunk = own_.chunk;
      batch.rows = own_.rows;
      take_note(batch);
      return true;
    }

    void decode(Batch& batch) override {
      file_->decode(own_);
      take_note(batch);
      batch.columns.clear();
      if (!own_.note.problem.empty() || (own_.note.is_empty() && own_.columns.empty())) return;
      const Info& file = source_.file_->info();
      const std::size_t width = own_.columns.size();
      if (width != file.width()) {
        problem_ = fmt::format("the row has {}, not {}", count_of(width, "column"), file.width());
        batch.note.problem = problem_;
        return;
      }
      batch.columns = own_.columns;
      for (std::size_t key = 0; key < source_.values_.size(); ++key)
        batch.columns.push_back(constant(cells_[key], source_.values_[key]));
    }

   private:
    /// The stored bytes lack the keys, so they do not stand for the row.
    void take_note(Batch& batch) const {
      batch.note = own_.note;
      batch.note.bytes = {};
      batch.note.is_standard = false;
    }

    ColumnData constant(std::vector<std::string_view>& cells, std::string_view value) const {
      if (cells.size() < own_.rows) cells.resize(own_.rows, value);
      return {.texts = cells.data()};
    }

    const KeyedSource& source_;
    std::unique_ptr<Reader> file_;
    Batch own_;
    std::vector<std::vector<std::string_view>> cells_;  // For each key, its value in every row.
    std::string problem_;
  };

  std::unique_ptr<Source> file_;
  std::vector<std::string> values_;
};

/// Returns, for each of the table's columns, its position in a later part. The result is empty if
/// the order is the same.
std::vector<std::size_t> align_part(const Source::Info& table, const Source::Info& part) {
  if (!table.has_names() || !part.has_names()) {
    if (part.width() == table.width()) return {};
    throw bad_input("{}: has {}, but {} has {}", part.name, count_of(part.width(), "column"),
                    table.name, table.width());
  }
  std::vector<std::size_t> order(table.width());
  std::multimap<std::string, std::size_t> unmatched;
  for (std::size_t i = 0; i < part.width(); ++i)
    unmatched.emplace(to_lower(part.column_names[i]), i);
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::string key = to_lower(table.column_names[i]);
    const auto found = unmatched.lower_bound(key);
    if (found == unmatched.end() || found->first != key) {
      throw bad_input("{}: lacks the column {}, which {} has", part.name,
                      quote(table.column_names[i]), table.name);
    }
    order[i] = found->second;
    unmatched.erase(found);
  }
  if (std::ranges::is_sorted(order)) order.clear();
  if (unmatched.empty()) return order;
  throw bad_input("{}: has the column {}, which {} lacks", part.name,
                  quote(part.column_names[unmatched.begin()->second]), table.name);
}

/// Steps through the parts of a table, of which one is open at a time.
class PartSequence {
 public:
  PartSequence(std::span<const std::string> paths, OpenOptions options)
      : options_(std::move(options)) {
    for (const std::string& path : paths)
      std::ranges::move(io::list_parts(path), std::back_inserter(parts_));
    options_.is_read_once = true;
    if (!open_next()) throw bad_input("{}: all its parts are empty", paths.front());
    first_ = source_->info();
    options_.hints.usual = first_.dialect;
    // A later part starts with a header if the caller says so, or if its first row has one of the
    // table's names that is no number, or all of them.
    std::set<std::string> names;
    for (const std::string& name : first_.column_names) names.insert(to_lower(name));
    options_.hints.is_header = [names, ask = options_.hints.is_header](io::Cells cells) {
      const auto is_name = [&](std::string_view cell) { return names.contains(to_lower(cell)); };
      const auto is_word = [&](std::string_view cell) {
        return !cell.empty() && is_name(cell) && !io::is_number(cell);
      };
      if (names.empty()) return std::optional(false);
      if (std::ranges::all_of(cells, is_name) || std::ranges::any_of(cells, is_word))
        return std::optional(true);
      return ask ? ask(cells) : std::nullopt;
    };
  }

  const Source::Info& first() const { return first_; }
  bool is_one_file() const { return parts_.size() == 1; }

  // A part whose columns are in the table's order fills the caller's batch directly.
  bool next(Batch& batch) {
    while (!reader_->next(order_.empty() ? batch : own_)) {
      if (!open_next()) return false;
      order_ = align_part(first_, source_->info());
      batch = own_ = {};
    }
    if (!order_.empty()) {
      batch.rows = own_.rows;
      batch.note = own_.note;
    }
    batch.chunk = 0;
    records_ += batch.note.skipped + batch.rows + batch.note.line_breaks;
    return true;
  }

  void decode(Batch& batch) {
    if (order_.empty()) return reader_->decode(batch);
    reader_->decode(own_);
    batch.note = own_.note;
    batch.columns = own_.columns;
    if (own_.columns.size() != order_.size()) return;
    for (std::size_t i = 0; i < order_.size(); ++i) batch.columns[i] = own_.columns[order_[i]];
  }

  std::string place(std::size_t record) const {
    const Start& start = *std::find_if(starts_.rbegin(), std::prev(starts_.rend()),
                                       [&](const Start& s) { return s.records_before < record; });
    if (&start == &starts_.back()) return source_->place(record - start.records_before);
    return record == 0 ? start.name
                       : fmt::format("{}: row {}", start.name, record - start.records_before);
  }

 private:
  struct Start {
    std::string name;
    std::size_t records_before;
  };

  /// Opens the next part that has any columns. Returns false if there is none.
  bool open_next() {
    while (next_part_ < parts_.size()) {
      const io::TablePart& part = parts_[next_part_++];
      std::optional<InputFile> frame = find_frame(part.path);
      auto input = std::make_unique<InputFile>(
          frame ? std::move(*frame)
                : InputFile{part.path, io::File::open(part.path), !is_one_file(), part.keys});
      const io::File& file = input->file;
      if (input->is_part && file.is_regular() &&
          (io::is_blank_part(file) || io::decompress(file)->peek().empty()))
        continue;
      std::unique_ptr<Source> source = open_source(*input, options_);
      // Such a part says nothing, unless no other part gives the columns.
      const bool is_needed = starts_.empty() && next_part_ == parts_.size();
      if ((source->info().chunks == 0 || source->info().width() == 0) && !is_needed) continue;
      reader_ = source->read({0, source->info().chunks});
      source_ = std::move(source);
      input_ = std::move(input);
      starts_.push_back({part.path, records_});
      return true;
    }
    return false;
  }

  OpenOptions options_;
  std::vector<io::TablePart> parts_;
  std::size_t next_part_ = 0;
  Source::Info first_;
  std::vector<Start> starts_;
  std::size_t records_ = 0;

  // These belong to the open part. Each refers to the one before it.
  std::unique_ptr<InputFile> input_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Reader> reader_;
  Batch own_;
  std::vector<std::size_t> order_;
};

class JoinedSource final : public Source {
 public:
  JoinedSource(std::span<const std::string> paths, OpenOptions options)
      : parts_(std::make_unique<PartSequence>(paths, std::move(options))) {
    info_ = parts_->first();
    info_.name = paths.front();
    if (paths.size() > 1) info_.name += " and " + count_of(paths.size() - 1, "more file");
    info_.chunks = 1;
    info_.groups.clear();
  }

  std::unique_ptr<Reader> read(Range /*chunks*/) const override {
    return std::make_unique<JoinedReader>(*parts_);
  }
  std::string place(std::size_t record) const override { return parts_->place(record); }

 private:
  class JoinedReader final : public Reader {
   public:
    explicit JoinedReader(PartSequence& parts) : parts_(parts) {}
    bool next(Batch& batch) override { return parts_.next(batch); }
    void decode(Batch& batch) override { parts_.decode(batch); }

   private:
    PartSequence& parts_;
  };

  std::unique_ptr<PartSequence> parts_;
};

}  // namespace

std::unique_ptr<Source> open_table(std::span<const std::string> paths, OpenOptions options) {
  return std::make_unique<JoinedSource>(paths, std::move(options));
}

std::unique_ptr<Source> with_keys(std::unique_ptr<Source> source,
                                  std::span<const io::PartitionKey> keys) {
  return std::make_unique<KeyedSource>(std::move(source), keys);
}

}  // namespace rondo::table
