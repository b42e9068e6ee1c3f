#include "ctr/data/click_log.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <optional>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/stop.hpp"
#include "core/text.hpp"
#include "table/row_parser.hpp"

namespace rondo::ctr {
namespace {

using Outcome = table::RowParser::Outcome;

/// What the scan of one chunk found.
struct Chunk {
  std::uint32_t records = 0;  // Rows of any kind, including blank ones.
  std::uint32_t rows = 0;
  std::uint32_t bad_rows = 0;
  std::uint32_t checksum = 0;
};

/// Continues the checksum of a chunk with the hash of its next record.
std::uint32_t extend_checksum(std::uint32_t checksum, std::uint64_t line_hash) {
  return checksum * 31 + static_cast<std::uint32_t>(line_hash);
}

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

struct Finding {
  std::size_t chunk;
  std::size_t record;  // Within the chunk, from 1.
  std::string cause;
};

}  // namespace

/// What was found in consecutive chunks.
struct ClickLog::Scan {
  void append(const Scan& next) {
    chunks.insert(chunks.end(), next.chunks.begin(), next.chunks.end());
    counts += next.counts;
    if (!first_bad_row) first_bad_row = next.first_bad_row;
    if (!first_short_row) first_short_row = next.first_short_row;
    if (!first_long_bag) first_long_bag = next.first_long_bag;
  }

  std::size_t first_chunk = 0;
  std::vector<Chunk> chunks;
  RowCounts counts;
  std::optional<Finding> first_bad_row;
  std::optional<Finding> first_short_row;
  std::optional<Finding> first_long_bag;
};

void RowCounts::add(const table::Row& row, std::uint64_t hash, std::uint64_t columns_hash) {
  ++rows;
  clicks += row.label > 0 ? 1 : 0;
  for (const auto& values : row.bags) bag_values += values.size();
  surplus_values += row.surplus_values;
  hash_sum += hash;
  digest += rows * hash;
  columns_digest += columns_hash * hash;
}

RowCounts& RowCounts::operator+=(const RowCounts& other) {
  digest += other.digest + rows * other.hash_sum;
  hash_sum += other.hash_sum;
  columns_digest += other.columns_digest;
  rows += other.rows;
  clicks += other.clicks;
  short_rows += other.short_rows;
  bad_rows += other.bad_rows;
  blank_lines += other.blank_lines;
  bag_values += other.bag_values;
  surplus_values += other.surplus_values;
  return *this;
}

ClickLog::ClickLog(const comm::Communicator& world, InputFiles input, table::Schema schema,
                   const ReadOptions& options)
    : world_(world), input_(std::make_shared<InputFiles>(std::move(input))) {
  if (options.skips_bad_rows) {
    bad_rows_ = options.numbers_bad_rows ? BadRows::keep_place : BadRows::skip;
  }
  schema.add_missing_values(options.missing_values);
  comm::together(world_, [&] {
    for (const table::InputFile& file : input_->files) {
      auto source = table::open_source(file, table::expecting(schema, options.layout));
      table::Layout layout = table::detect_layout(*source, schema, options.layout);
      const Range chunks =
          Range{0, source->info().chunks}.moved_by(parts_.empty() ? 0 : parts_.back().chunks.end);
      const std::uint64_t columns_hash = hash_of_columns(layout);
      parts_.push_back({std::move(source), std::move(layout), chunks, columns_hash});
    }
  });
  const Findings findings = build_index();
  comm::together(world_, [&] {
    if (bad_rows_ == BadRows::refuse && !findings.bad_row.empty()) {
      throw bad_input("{} (--skip-bad-rows passes over such rows)", findings.bad_row);
    }
  });
  comm::together(world_, [&] {
    for (const Part& part : parts_) {
      if (first_rows_[part.chunks.end] > first_rows_[part.chunks.begin]) continue;
      throw bad_input("{}: holds no {}row", part.source->info().name,
                      counts_.bad_rows > 0 ? "valid " : "");
    }
  });
  comm::together(world_, [&] {
    if (!findings.too_many_bad_rows.empty()) throw bad_input("{}", findings.too_many_bad_rows);
  });
  report(findings, options.layout.needs_label);
}

std::string ClickLog::name() const {
  const std::size_t more = input_->files.size() - 1;
  return input_->files.front().name + (more == 0 ? "" : " and " + count_of(more, "more file"));
}

const ClickLog::Part& ClickLog::part_of(std::size_t chunk) const {
  return *std::ranges::partition_point(parts_,
                                       [&](const Part& part) { return part.chunks.end <= chunk; });
}

ClickLog::Scan ClickLog::scan(Range chunks) const {
  Scan result{chunks.begin, std::vector<Chunk>(chunks.size()), {}, {}};
  for (const Part& part : parts_) {
    const Range mine = part.chunks.intersection(chunks);
    if (!mine.empty()) scan_part(part, mine, result);
  }
  return result;
}

void ClickLog::scan_part(const Part& part, Range chunks, Scan& result) const {
  table::RowParser parser(part.layout);
  table::Cursor cursor = part.read(chunks);
  RowCounts& counts = result.counts;
  while (cursor.next()) {
    if (result.first_bad_row && bad_rows_ == BadRows::refuse) return;
    const std::size_t number = part.chunks.begin + cursor.chunk();
    Chunk& chunk = result.chunks[number - result.first_chunk];
    if (chunk.records++ == 0) stop::check();
    const std::uint64_t hash = cursor.hash();
    chunk.checksum = extend_checksum(chunk.checksum, hash);
    const Outcome outcome = parser.parse(cursor);
    if (outcome == Outcome::blank) {
      counts.blank_lines += cursor.note().is_empty() ? 1 : 0;
    } else if (outcome == Outcome::bad) {
      ++counts.bad_rows;
      ++chunk.bad_rows;
      if (bad_rows_ == BadRows::keep_place) ++chunk.rows;
      if (!result.first_bad_row) result.first_bad_row = {number, chunk.records, parser.problem()};
    } else {
      ++chunk.rows;
      counts.add(parser.row(), hash, part.columns_hash);
      if (outcome == Outcome::short_row && counts.short_rows++ == 0) {
        result.first_short_row = {number, chunk.records, "its missing tokens count as empty"};
      }
      if (counts.surplus_values > 0 && !result.first_long_bag) {
        result.first_long_bag = {number, chunk.records, parser.describe_surplus()};
      }
    }
  }
}

ClickLog::Findings ClickLog::build_index() {
  const Range share = Range{0, parts_.back().chunks.end}.share(readers().rank(), readers().size());
  std::vector<Scan> scans(thread_count());
  comm::together(world_, [&] {
    on_threads(scans.size(), [&](std::size_t thread) {
      scans[thread] = scan(share.share(thread, scans.size()));
    });
  });
  Scan mine;
  for (const Scan& next : scans) mine.append(next);
  for (const RowCounts& theirs : comm::all_gather(world_, mine.counts)) counts_ += theirs;

  const std::vector<Chunk> chunks = comm::concatenate(readers(), mine.chunks);
  first_rows_.reserve(chunks.size() + 1);
  first_rows_.push_back(0);
  checksums_.reserve(chunks.size());
  for (const Chunk& chunk : chunks) {
    first_rows_.push_back(first_rows_.back() + chunk.rows);
    checksums_.push_back(chunk.checksum);
  }
  const auto group_rows = comm::all_gather(world_, readers().is_root() ? first_rows_.back() : 0);
  first_site_row_ = std::reduce(group_rows.begin(),
                                group_rows.begin() + comm::broadcast(readers(), world_.rank()));
  selected_ = Range{0, first_rows_.back()}.moved_by(first_site_row_);

  // A scan that stops at a bad row leaves later records uncounted. The first such row is
  // unaffected.
  const auto describe = [&](const std::optional<Finding>& row) -> std::string {
    if (!row) return "";
    const Part& part = part_of(row->chunk);
    std::size_t record = row->record;
    for (std::size_t i = part.chunks.begin; i < row->chunk; ++i) record += chunks[i].records;
    return fmt::format("{}: {}", part.source->place(record), row->cause);
  };
  Findings findings{describe(mine.first_bad_row), "", describe(mine.first_short_row),
                    describe(mine.first_long_bag)};

  if (bad_rows_ == BadRows::refuse) return findings;
  for (const Part& part : parts_) {
    std::size_t bad = 0;
    std::size_t rows = 0;
    for (const Chunk& chunk : part.chunks.of(std::span(chunks))) {
      bad += chunk.bad_rows;
      rows += chunk.rows + (bad_rows_ == BadRows::skip ? chunk.bad_rows : 0);
    }
    if (bad < 2 || static_cast<double>(bad) <= kMaxBadShare * static_cast<double>(rows)) continue;
    // The ranks' first errors may be in other files, so scan this one again for its first bad row.
    std::size_t first = part.chunks.begin;
    while (chunks[first].bad_rows == 0) ++first;
    findings.too_many_bad_rows = fmt::format(
        "{}; {} of that file's {} are bad, and --skip-bad-rows passes over at most {:.0f}%",
        describe(scan({first, first + 1}).first_bad_row), fmt::group_digits(bad),
        count_of(rows, "row"), 100 * kMaxBadShare);
    break;
  }
  return findings;
}

void ClickLog::report(const Findings& findings, bool has_labels) const {
  std::string text = fmt::format("read {} from {}", count_of(counts_.rows, "row"), name());
  if (readers().size() < world_.size()) text += " and the other ranks' own files";
  text += fmt::format(" ({}{})", parts_.front().source->info().format,
                      parts_.front().layout.describe_ignored());
  if (has_labels) text += fmt::format(", {}", count_of(counts_.clicks, "click"));
  if (counts_.blank_lines > 0) {
    text += fmt::format("; skipped {}", count_of(counts_.blank_lines, "empty line"));
  }
  log::line(text);

  const auto warn = [&](const std::string& what, const std::string& mine) {
    bool is_reported = false;
    comm::stream_to_root(world_, mine, [&](std::string_view first) {
      if (first.empty() || std::exchange(is_reported, true)) return;
      log::warning("{}; the first is {}", what, first);
    });
  };
  warn(count_of(counts_.short_rows, "row") + " ended early, as after stripped tabs",
       findings.short_row);
  warn("skipped " + count_of(counts_.bad_rows, "bad row"), findings.bad_row);
  warn("left out " + count_of(counts_.surplus_values, "value") + " beyond a column's max-values",
       findings.long_bag);
}

ClickLog ClickLog::with(const RowSelection& selection) const {
  ClickLog part = *this;
  part.selection_ = selection;
  part.selected_ = {selection.count_before(selected_.begin), selection.count_before(selected_.end)};
  part.counts_.rows = selection.count_before(counts_.rows);
  return part;
}

ClickLog::Split ClickLog::split(const RowSelection& validation) const {
  Split split{with(validation.complement()), with(validation)};
  const Range mine = Range{0, split.validation.rows()}.share(readers().rank(), readers().size());
  std::atomic<std::uint64_t> clicks = 0;
  comm::together(world_, [&] {
    parallel_for(mine.size(), 256, [&](Range share) {
      std::uint64_t found = 0;
      split.validation.read(share.moved_by(mine.begin),
                            [&](const table::Row* row) { found += row->label > 0 ? 1 : 0; });
      clicks += found;
    });
  });
  split.validation.counts_.clicks = comm::sum(world_, clicks.load());
  split.training.counts_.clicks -= split.validation.counts_.clicks;
  return split;
}

void ClickLog::read(Range rows, const Visit& visit) const {
  if (rows.empty()) return;
  // From here on, rows have their numbers in this rank's files, whether they are selected or not.
  const auto in_files = [&](std::size_t row) {
    return selection_.nth(selected_.begin + row) - first_site_row_;
  };
  for (Range left{in_files(rows.begin), in_files(rows.end - 1) + 1}; !left.empty();) {
    const std::size_t chunk =
        std::ranges::upper_bound(first_rows_, left.begin) - first_rows_.begin() - 1;
    const std::size_t end = std::min(left.end, first_rows_[part_of(chunk).chunks.end]);
    read_from(chunk, {left.begin, end}, visit);
    left.begin = end;
  }
}

void ClickLog::read_from(std::size_t chunk, Range rows, const Visit& visit) const {
  const Part& part = part_of(chunk);
  const auto require_unchanged = [&](bool is_unchanged) {
    if (is_unchanged) return;
    throw bad_input("{}: the file changed while it was in use", part.source->info().name);
  };
  // Rows have to be parsed in order to be counted only if bad rows were skipped.
  const bool must_parse_all = bad_rows_ == BadRows::skip && counts_.bad_rows > 0;
  table::RowParser parser(part.layout);
  RowSelection::Cursor selection(selection_, first_site_row_ + rows.begin);
  // The last chunk is read to its end, for its checksum.
  const std::size_t end_chunk =
      std::ranges::lower_bound(first_rows_, rows.end) - first_rows_.begin();
  table::Cursor cursor = part.read({chunk, end_chunk});
  std::size_t row = first_rows_[chunk];
  std::uint32_t checksum = 0;
  while (cursor.next()) {
    for (; chunk < part.chunks.begin + cursor.chunk(); ++chunk)
      require_unchanged(std::exchange(checksum, 0) == checksums_[chunk]);
    checksum = extend_checksum(checksum, cursor.hash());
    if (row >= rows.end || parser.is_blank(cursor.note())) continue;
    const bool is_wanted = row >= rows.begin && selection.is_selected(first_site_row_ + row);
    const bool is_bad = (is_wanted || must_parse_all) && parser.parse(cursor) == Outcome::bad;
    require_unchanged(!is_bad || counts_.bad_rows > 0);
    if (is_bad && bad_rows_ == BadRows::skip) continue;
    ++row;
    if (is_wanted) visit(is_bad ? nullptr : &parser.row());
  }
  require_unchanged(row == rows.end && checksum == checksums_[chunk]);
}

}  // namespace rondo::ctr
