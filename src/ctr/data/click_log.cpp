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

constexpr std::size_t kExtentBytes = 32U << 10U;

/// What begins in an extent.
struct Extent {
  std::uint16_t lines = 0;
  std::uint16_t rows = 0;
  std::uint32_t bad_rows = 0;
  std::uint32_t checksum = 0;
};

/// Continues the checksum of an extent with the hash of its next line.
std::uint32_t extend_checksum(std::uint32_t checksum, std::uint64_t line_hash) {
  return checksum * 31 + static_cast<std::uint32_t>(line_hash);
}

/// See `RowCounts::columns_digest`.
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
  std::size_t extent;
  std::size_t line;  // Within the extent, from 1.
  std::string cause;
};

}  // namespace

/// What was found in consecutive extents.
struct ClickLog::Scan {
  void append(const Scan& next) {
    extents.insert(extents.end(), next.extents.begin(), next.extents.end());
    counts += next.counts;
    if (!first_bad_row) first_bad_row = next.first_bad_row;
    if (!first_short_row) first_short_row = next.first_short_row;
    if (!first_long_bag) first_long_bag = next.first_long_bag;
  }

  std::size_t first_extent = 0;
  std::vector<Extent> extents;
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
    for (const InputFile& file : input_->files) add_part(file, schema, options);
  });
  const Findings findings = build_index();
  comm::together(world_, [&] {
    if (bad_rows_ == BadRows::refuse && !findings.bad_row.empty()) {
      throw bad_input("{} (--skip-bad-rows passes over such rows)", findings.bad_row);
    }
  });
  comm::together(world_, [&] {
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const Range extents = parts_[part].extents;
      if (first_rows_[extents.end] > first_rows_[extents.begin]) continue;
      throw bad_input("{}: holds no {}row", input_->files[part].name,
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

void ClickLog::add_part(const InputFile& file, const table::Schema& schema,
                        const ReadOptions& options) {
  const std::size_t size = file.text.size();
  const std::string head = file.text.read_text(0, std::min(size, table::kHeadBytes));
  table::Layout layout =
      table::detect_layout(file.name, head, head.size() == size, schema, options.layout);
  const Range text{layout.leading_bytes, size};
  const std::size_t first = parts_.empty() ? 0 : parts_.back().extents.end;
  const std::uint64_t columns_hash = hash_of_columns(layout);
  parts_.push_back({std::move(layout),
                    text,
                    {first, first + ceil_div(text.size(), kExtentBytes)},
                    columns_hash});
}

std::size_t ClickLog::part_of(std::size_t extent) const {
  const auto lies_before = [&](const Part& part) { return part.extents.end <= extent; };
  return std::ranges::partition_point(parts_, lies_before) - parts_.begin();
}

std::size_t ClickLog::extent_of(std::size_t part, const io::Line& line) const {
  return parts_[part].extents.begin + (line.offset - parts_[part].text.begin) / kExtentBytes;
}

io::LineReader ClickLog::lines_of(std::size_t part, Range extents) const {
  const auto offset_of = [&](std::size_t extent) {
    return parts_[part].text.begin + (extent - parts_[part].extents.begin) * kExtentBytes;
  };
  return {input_->files[part].text, parts_[part].text,
          Range{offset_of(extents.begin), offset_of(extents.end)}, table::kMaxLineBytes};
}

ClickLog::Scan ClickLog::scan(Range extents) const {
  Scan result{extents.begin, std::vector<Extent>(extents.size()), {}, {}};
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    const Range mine = parts_[part].extents.intersection(extents);
    if (!mine.empty()) scan_part(part, mine, result);
  }
  return result;
}

void ClickLog::scan_part(std::size_t part, Range extents, Scan& result) const {
  table::RowParser parser(parts_[part].layout);
  io::LineReader lines = lines_of(part, extents);
  RowCounts& counts = result.counts;
  while (const std::optional<io::Line> line = lines.next()) {
    if (result.first_bad_row && bad_rows_ == BadRows::refuse) return;
    const std::size_t number = extent_of(part, *line);
    Extent& extent = result.extents[number - result.first_extent];
    if (extent.lines++ == 0) stop::check();
    const std::uint64_t hash = hash_text(line->text);
    extent.checksum = extend_checksum(extent.checksum, hash);
    const Outcome outcome = parser.parse(line->text, line->is_terminated);
    if (outcome == Outcome::blank) {
      counts.blank_lines += parser.is_header(line->text) ? 0 : 1;
    } else if (outcome == Outcome::bad) {
      ++counts.bad_rows;
      ++extent.bad_rows;
      if (bad_rows_ == BadRows::keep_place) ++extent.rows;
      if (!result.first_bad_row) result.first_bad_row = {number, extent.lines, parser.problem()};
    } else {
      ++extent.rows;
      counts.add(parser.row(), hash, parts_[part].columns_hash);
      if (outcome == Outcome::short_row && counts.short_rows++ == 0) {
        result.first_short_row = {number, extent.lines, "its missing tokens count as empty"};
      }
      if (counts.surplus_values > 0 && !result.first_long_bag) {
        result.first_long_bag = {number, extent.lines, parser.describe_surplus()};
      }
    }
  }
}

ClickLog::Findings ClickLog::build_index() {
  const Range share = Range{0, parts_.back().extents.end}.share(readers().rank(), readers().size());
  std::vector<Scan> scans(thread_count());
  comm::together(world_, [&] {
    on_threads(scans.size(), [&](std::size_t thread) {
      scans[thread] = scan(share.share(thread, scans.size()));
    });
  });
  Scan mine;
  for (const Scan& next : scans) mine.append(next);
  for (const RowCounts& theirs : comm::all_gather(world_, mine.counts)) counts_ += theirs;

  const std::vector<Extent> extents = comm::concatenate(readers(), mine.extents);
  first_rows_.reserve(extents.size() + 1);
  first_rows_.push_back(0);
  checksums_.reserve(extents.size());
  for (const Extent& extent : extents) {
    first_rows_.push_back(first_rows_.back() + extent.rows);
    checksums_.push_back(extent.checksum);
  }
  const auto group_rows = comm::all_gather(world_, readers().is_root() ? first_rows_.back() : 0);
  first_site_row_ = std::reduce(group_rows.begin(),
                                group_rows.begin() + comm::broadcast(readers(), world_.rank()));
  selected_ = Range{0, first_rows_.back()}.moved_by(first_site_row_);

  // A scan that stops at a bad row leaves later lines uncounted. The first such row is unaffected.
  const auto describe = [&](const std::optional<Finding>& row) -> std::string {
    if (!row) return "";
    const std::size_t part = part_of(row->extent);
    std::size_t line = parts_[part].layout.leading_lines + row->line;
    for (std::size_t i = parts_[part].extents.begin; i < row->extent; ++i) line += extents[i].lines;
    return fmt::format("{}:{}: {}", input_->files[part].name, line, row->cause);
  };
  Findings findings{describe(mine.first_bad_row), "", describe(mine.first_short_row),
                    describe(mine.first_long_bag)};

  for (std::size_t part = 0; part < parts_.size() && bad_rows_ != BadRows::refuse; ++part) {
    std::size_t bad = 0;
    std::size_t rows = 0;
    for (const Extent& extent : parts_[part].extents.of(std::span(extents))) {
      bad += extent.bad_rows;
      rows += extent.rows + (bad_rows_ == BadRows::skip ? extent.bad_rows : 0);
    }
    if (bad < 2 || static_cast<double>(bad) <= kMaxBadShare * static_cast<double>(rows)) continue;
    // The ranks' findings are of any file, so this one is scanned again up to its first bad row.
    std::size_t first = parts_[part].extents.begin;
    while (extents[first].bad_rows == 0) ++first;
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
  text += fmt::format(" ({})", parts_.front().layout.describe());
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
    const std::size_t extent =
        std::ranges::upper_bound(first_rows_, left.begin) - first_rows_.begin() - 1;
    const std::size_t end = std::min(left.end, first_rows_[parts_[part_of(extent)].extents.end]);
    read_from(extent, {left.begin, end}, visit);
    left.begin = end;
  }
}

void ClickLog::read_from(std::size_t extent, Range rows, const Visit& visit) const {
  const std::size_t part = part_of(extent);
  const auto require_unchanged = [&](bool is_unchanged) {
    if (is_unchanged) return;
    throw bad_input("{}: the file changed while it was in use", input_->files[part].name);
  };
  // Only where bad rows were left out does counting rows take parsing them.
  const bool must_parse_all = bad_rows_ == BadRows::skip && counts_.bad_rows > 0;
  table::RowParser parser(parts_[part].layout);
  RowSelection::Cursor selection(selection_, first_site_row_ + rows.begin);
  // The last extent is read to its end, for its checksum.
  const std::size_t end_extent =
      std::ranges::lower_bound(first_rows_, rows.end) - first_rows_.begin();
  io::LineReader lines = lines_of(part, {extent, end_extent});
  std::size_t row = first_rows_[extent];
  std::uint32_t checksum = 0;
  while (const std::optional<io::Line> line = lines.next()) {
    for (; extent < extent_of(part, *line); ++extent)
      require_unchanged(std::exchange(checksum, 0) == checksums_[extent]);
    checksum = extend_checksum(checksum, hash_text(line->text));
    if (row >= rows.end || parser.is_blank(line->text)) continue;
    const bool is_wanted = row >= rows.begin && selection.is_selected(first_site_row_ + row);
    const bool is_bad = (is_wanted || must_parse_all) &&
                        parser.parse(line->text, line->is_terminated) == Outcome::bad;
    require_unchanged(!is_bad || counts_.bad_rows > 0);
    if (is_bad && bad_rows_ == BadRows::skip) continue;
    ++row;
    if (is_wanted) visit(is_bad ? nullptr : &parser.row());
  }
  require_unchanged(row == rows.end && checksum == checksums_[extent]);
}

}  // namespace rondo::ctr
