#include "ctr/data/log_scanner.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/stop.hpp"
#include "core/text.hpp"
#include "table/column_names.hpp"
#include "table/row_parser.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kPieceBytes = 2U << 20U;
/// A thread ends its round after this many cells and values of lists and vectors.
constexpr std::size_t kRoundCells = 1U << 19U;

/// Returns a file's factor in `RowCounts::columns_digest`.
std::uint64_t hash_of_columns(const table::Layout& layout) {
  const auto describe = [](const table::Columns& columns) {
    std::string text;
    for (const table::Column& column : columns)
      text += fmt::format("{}:{} ", static_cast<int>(column.kind), column.slot);
    return hash_text(text);
  };
  return describe(layout.columns) - describe(layout.schema.columns());
}

}  // namespace

/// One thread's way through a piece, which may take several rounds.
class alignas(128) LogScanner::PieceReader {
 public:
  PieceReader(const LogScanner& log, std::size_t piece)
      : options_(log.options_),
        part_(log.parts_[log.pieces_[piece].part]),
        cursor_(*part_.source, log.pieces_[piece].chunks),
        parser_(part_.layout) {
    result.summary.piece = piece;
  }

  void read_round(std::size_t thread, RowSink& sink) {
    using Outcome = table::RowParser::Outcome;
    const bool needs_digest = sink.needs_digest();
    RowCounts& counts = result.summary.counts;
    for (std::size_t cells = 0; !is_done && cells < kRoundCells;) {
      is_done = !cursor_.next();
      if (is_done) break;
      cells += part_.layout.columns.size();
      const Outcome outcome = parser_.parse(cursor_);
      if (outcome == Outcome::blank) {
        counts.blank_lines += cursor_.note().is_empty() ? 1 : 0;
      } else if (outcome == Outcome::bad) {
        if (counts.bad_rows++ == 0) note(bad_row, parser_.problem());
        is_done = !options_.skips_bad_rows;
        if (options_.numbers_bad_rows) hand_over(thread, sink, nullptr);
      } else {
        count_row(outcome == Outcome::short_row, needs_digest ? cursor_.hash() : 0);
        for (const auto& values : parser_.row().bags) cells += values.size();
        for (const auto& values : parser_.row().vectors) cells += values.size();
        hand_over(thread, sink, &parser_.row());
      }
    }
    result.summary.records = cursor_.record();
  }

  Result result;
  bool is_done = false;

 private:
  void count_row(bool is_short, std::uint64_t hash) {
    RowCounts& counts = result.summary.counts;
    if (is_short && counts.short_rows++ == 0) note(short_row, "its missing tokens count as empty");
    if (parser_.row().surplus_values > 0 && counts.surplus_values == 0)
      note(long_bag, parser_.describe_surplus());
    counts.add(parser_.row(), hash, part_.columns_hash);
  }

  void note(Finding finding, std::string cause) {
    result.summary.first_records[finding] = cursor_.record();
    result.causes[finding] = std::move(cause);
  }

  void hand_over(std::size_t thread, RowSink& sink, const table::Row* row) {
    ++result.summary.rows;
    result.clicks.push_back(row != nullptr && row->labels.front() > 0);
    sink.add(thread, row);
  }

  const ReadOptions& options_;
  const Part& part_;
  table::Cursor cursor_;
  table::RowParser parser_;
};

LogScanner::LogScanner(const comm::Communicator& world, InputFiles input, table::Schema schema,
                       ReadOptions options)
    : world_(world), input_(std::move(input)), options_(std::move(options)) {
  schema.add_missing_values(options_.missing_values);
  comm::together(world_, [&] {
    for (const table::InputFile& file : input_.files)
      parts_.push_back({table::open_source(file, table::expecting(schema, options_.layout))});
  });
  set_schema(std::move(schema));
  cut_into_pieces();
}

void LogScanner::set_schema(table::Schema schema) {
  schema.add_missing_values(options_.missing_values);
  has_clicks_ = schema.has_clicks();
  comm::together(world_, [&] {
    for (Part& part : parts_) {
      if (part.source->info().chunks == 0) continue;  // It may not even have columns.
      part.layout = table::detect_layout(*part.source, schema, options_.layout);
      part.columns_hash = hash_of_columns(part.layout);
    }
  });
}

std::string LogScanner::name() const {
  const std::size_t more = input_.files.size() - 1;
  return input_.files.front().name + (more == 0 ? "" : " and " + count_of(more, "more file"));
}

std::vector<table::TextColumn> LogScanner::carried_columns() const {
  std::vector<table::TextColumn> columns;
  if (pieces_.empty()) return columns;
  const Part& first = parts_[pieces_.front().part];
  const table::Source::Info& info = first.source->info();
  for (const std::size_t i : first.layout.carried_columns) {
    const std::string& name =
        info.has_names() ? info.column_names[i] : first.layout.columns[i].name;
    columns.push_back({name.empty() ? table::positional_name(i) : name,
                       std::ranges::count(info.string_columns, i) > 0});
  }
  return columns;
}

void LogScanner::cut_into_pieces() {
  const comm::Communicator& readers = input_.readers;
  std::vector<int>& threads = index_.thread_ranks;
  for (int rank = 0; const std::size_t count : comm::all_gather(readers, thread_count())) {
    if (rank == readers.rank()) index_.own_threads = Range{0, count}.moved_by(threads.size());
    threads.insert(threads.end(), count, rank++);
  }
  std::size_t all_chunks = 0;
  for (const Part& part : parts_) all_chunks += part.source->info().chunks;
  // However few or large the pieces would be, each thread gets one.
  const std::size_t longest = std::max<std::size_t>(ceil_div(all_chunks, threads.size()), 1);
  comm::together(world_, [&] {
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const table::Source::Info& info = parts_[part].source->info();
      const auto cut = [&](Range chunks, std::size_t length) {
        const std::size_t count =
            ceil_div(chunks.size(), std::clamp<std::size_t>(length, 1, longest));
        for (std::size_t i = 0; i < count; ++i) pieces_.push_back({part, chunks.share(i, count)});
      };
      // A reader that starts inside a row group must decode all before that, so groups stay whole.
      for (const Range group : info.groups) cut(group, group.size());
      if (info.groups.empty())
        cut({0, info.chunks}, kPieceBytes * info.chunks / (input_.files[part].size() + 1));
    }
  });
  // The ranks may have seen different lengths of a log that is being appended to.
  comm::broadcast_all(readers, pieces_);
  index_.first_rows.resize(pieces_.size() + 1);
}

void LogScanner::count_rows() {
  std::vector<std::uint64_t> piece_rows(pieces_.size());
  const auto count = [&](const Piece& piece) {
    stop::check();
    const Part& part = parts_[piece.part];
    const table::RowParser parser(part.layout);
    std::uint64_t rows = 0;
    for (table::Cursor cursor(*part.source, piece.chunks); cursor.next();)
      rows += parser.is_blank(cursor.note()) ? 0 : 1;
    return rows;
  };
  comm::together(world_, [&] {
    on_threads(index_.own_threads.size(), [&](std::size_t thread) {
      for (std::size_t piece = index_.piece_of(0, thread); piece < pieces_.size();
           piece += index_.thread_ranks.size())
        piece_rows[piece] = count(pieces_[piece]);
    });
  });
  input_.readers.sum(piece_rows);
  number_rows(piece_rows);
  if (rows_ == 0) throw bad_input("{}: holds no row", name());
}

bool LogScanner::number_rows(std::span<const std::uint64_t> piece_rows) {
  // Groups of ranks with their own files follow each other in the order of their first ranks.
  const std::size_t own_rows = std::reduce(piece_rows.begin(), piece_rows.end());
  const auto group_rows = comm::all_gather(world_, input_.readers.is_root() ? own_rows : 0);
  const int leader = comm::broadcast(input_.readers, world_.rank());
  std::vector<std::size_t> first_rows{std::reduce(group_rows.begin(), group_rows.begin() + leader)};
  for (const std::uint64_t rows : piece_rows) first_rows.push_back(first_rows.back() + rows);
  rows_ = std::reduce(group_rows.begin(), group_rows.end());
  index_.first_rows.swap(first_rows);
  return comm::max(world_, index_.first_rows != first_rows);
}

bool LogScanner::scan_wave(std::size_t wave, RowSink& sink) {
  std::vector<std::unique_ptr<PieceReader>> readers(index_.own_threads.size());
  const auto read_round = [&](std::size_t thread) {
    const std::size_t piece = index_.piece_of(wave, thread);
    if (piece >= pieces_.size()) return;
    if (!readers[thread]) {
      readers[thread] = std::make_unique<PieceReader>(*this, piece);
      sink.begin_piece(thread, index_.first_rows[piece]);
    }
    readers[thread]->read_round(thread, sink);
  };
  const auto has_rows_left = [](const auto& reader) { return reader && !reader->is_done; };
  for (bool ends_wave = false; !ends_wave;) {
    comm::together(world_, [&] { on_threads(readers.size(), read_round); });
    ends_wave = !comm::max(world_, std::ranges::any_of(readers, has_rows_left));
    sink.end_round(ends_wave);
  }
  bool has_bad_row = false;
  for (const std::unique_ptr<PieceReader>& reader : readers) {
    if (!reader) break;
    has_bad_row |= reader->result.summary.counts.bad_rows > 0;
    results_.push_back(std::move(reader->result));
  }
  return options_.skips_bad_rows || !comm::max(world_, has_bad_row);
}

bool LogScanner::scan(RowSink& sink) {
  results_.clear();
  const std::size_t waves = comm::max(world_, ceil_div(pieces_.size(), index_.thread_ranks.size()));
  for (std::size_t wave = 0; wave < waves && scan_wave(wave, sink);) ++wave;

  std::vector<Summary> summaries(results_.size());
  std::ranges::transform(results_, summaries.begin(), &Result::summary);
  summaries = comm::concatenate(input_.readers, summaries);
  std::ranges::sort(summaries, {}, &Summary::piece);
  RowCounts own;
  std::vector<std::uint64_t> piece_rows;
  for (const Summary& summary : summaries) {
    if (input_.readers.is_root()) own += summary.counts;
    piece_rows.push_back(summary.rows);
  }
  const RowCounts before = std::exchange(counts_, {.has_clicks = has_clicks_});
  for (const RowCounts& group : comm::all_gather(world_, own)) counts_ += group;
  const bool has_other_numbers = number_rows(piece_rows);

  comm::together(world_, [&] { refuse_bad_rows(summaries); });
  if (!std::exchange(has_scanned_, true)) {
    report(summaries);
  } else if (has_other_numbers || counts_.clicks != before.clicks) {
    throw bad_input("{}: the file changed while it was in use", name());
  }
  return !has_other_numbers;
}

std::size_t LogScanner::clicks_in(const RowSelection& selection) const {
  std::uint64_t clicks = 0;
  for (const Result& result : results_) {
    const Range rows = index_.rows_of(result.summary.piece);
    const std::size_t end = selection.count_before(rows.end);
    for (std::size_t i = selection.count_before(rows.begin); i < end; ++i)
      clicks += result.clicks[selection.nth(i) - rows.begin] ? 1 : 0;
  }
  return comm::sum(world_, clicks);
}

std::string LogScanner::describe_first(Finding finding, std::span<const Summary> summaries) const {
  const auto first = std::ranges::find_if(
      summaries, [&](const Summary& summary) { return summary.first_records[finding] > 0; });
  if (first == summaries.end() || index_.rank_of(first->piece) != input_.readers.rank()) return "";
  const std::size_t part = pieces_[first->piece].part;
  std::size_t record = first->first_records[finding];
  for (const Summary& earlier : std::span(summaries.begin(), first))
    record += pieces_[earlier.piece].part == part ? earlier.records : 0;
  const std::size_t wave = first->piece / index_.thread_ranks.size();
  const Result& result =
      results_[wave * index_.own_threads.size() + index_.thread_of(first->piece)];
  return fmt::format("{}: {}", parts_[part].source->place(record), result.causes[finding]);
}

void LogScanner::refuse_bad_rows(std::span<const Summary> summaries) const {
  if (!options_.skips_bad_rows && counts_.bad_rows > 0) {
    const std::string first = describe_first(bad_row, summaries);
    if (!first.empty()) throw bad_input("{} (--skip-bad-rows passes over such rows)", first);
    return;
  }
  if (rows_ == 0)
    throw bad_input("{}: holds no {}row", name(), counts_.bad_rows > 0 ? "valid " : "");
  while (!summaries.empty()) {
    const std::size_t part = pieces_[summaries.front().piece].part;
    const auto is_of_part = [&](const Summary& next) { return pieces_[next.piece].part == part; };
    const auto of_part =
        summaries.first(std::ranges::partition_point(summaries, is_of_part) - summaries.begin());
    summaries = summaries.subspan(of_part.size());
    RowCounts counts;
    for (const Summary& summary : of_part) counts += summary.counts;
    const std::size_t bad = counts.bad_rows;
    const std::size_t rows = counts.rows + bad;
    if (bad < 2 || static_cast<double>(bad) <= kMaxBadShare * static_cast<double>(rows)) continue;
    const std::string first = describe_first(bad_row, of_part);
    if (first.empty()) return;
    throw bad_input(
        "{}; {} of that file's {} are bad, and --skip-bad-rows passes over at most {:.0f}%", first,
        fmt::group_digits(bad), count_of(rows, "row"), 100 * kMaxBadShare);
  }
}

void LogScanner::report(std::span<const Summary> summaries) const {
  std::string text = fmt::format("read {} from {}", count_of(counts_.rows, "row"), name());
  if (input_.readers.size() < world_.size()) text += " and the other ranks' own files";
  if (!pieces_.empty()) {
    const Part& first = parts_[pieces_.front().part];
    text += fmt::format(" ({}{})", first.source->info().format, first.layout.describe_ignored());
  }
  if (options_.layout.needs_label && has_clicks_)
    text += fmt::format(", {}", count_of(counts_.clicks, "click"));
  if (counts_.blank_lines > 0)
    text += fmt::format("; skipped {}", count_of(counts_.blank_lines, "empty line"));
  std::vector<bool> is_empty(parts_.size(), true);
  for (const Summary& summary : summaries) {
    if (summary.rows > 0) is_empty[pieces_[summary.piece].part] = false;
  }
  if (const std::size_t empty = std::count(is_empty.begin(), is_empty.end(), true); empty > 0)
    text += fmt::format("; {} had no row", count_of(empty, "file"));
  log::line(text);

  const auto warn = [&](Finding finding, const std::string& what) {
    bool is_reported = false;
    comm::stream_to_root(world_, describe_first(finding, summaries), [&](std::string_view first) {
      if (first.empty() || std::exchange(is_reported, true)) return;
      log::warning("{}; the first is {}", what, first);
    });
  };
  warn(short_row, count_of(counts_.short_rows, "row") + " ended early, as after stripped tabs");
  warn(bad_row, "skipped " + count_of(counts_.bad_rows, "bad row"));
  warn(long_bag,
       "left out " + count_of(counts_.surplus_values, "value") + " beyond a column's max-values");
}

}  // namespace rondo::ctr
