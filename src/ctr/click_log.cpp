#include "rondo/ctr/click_log.hpp"

#include <algorithm>
#include <optional>

#include "rondo/clicks/row_parser.hpp"
#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/hash.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/parallel.hpp"
#include "rondo/core/stop.hpp"
#include "rondo/core/text.hpp"

namespace rondo::ctr {
namespace {

using Outcome = clicks::RowParser::Outcome;

constexpr std::size_t kExtentBytes = 32U << 10U;

/// What begins in an extent.
struct Extent {
  std::uint16_t lines = 0;
  std::uint16_t rows = 0;
};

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

void RowCounts::add(const clicks::Row& row, std::uint64_t hash) {
  ++rows;
  clicks += row.label > 0 ? 1 : 0;
  for (const auto& values : row.bags) bag_values += values.size();
  surplus_values += row.surplus_values;
  hash_sum += hash;
  digest += rows * hash;
}

RowCounts& RowCounts::operator+=(const RowCounts& other) {
  digest += other.digest + rows * other.hash_sum;
  hash_sum += other.hash_sum;
  rows += other.rows;
  clicks += other.clicks;
  short_rows += other.short_rows;
  bad_rows += other.bad_rows;
  blank_lines += other.blank_lines;
  bag_values += other.bag_values;
  surplus_values += other.surplus_values;
  return *this;
}

ClickLog::ClickLog(const comm::Communicator& world, InputFiles input, clicks::Schema schema,
                   const ReadOptions& options)
    : world_(world), input_(std::move(input)) {
  if (options.skips_bad_rows) {
    bad_rows_ = options.numbers_bad_rows ? BadRows::keep_place : BadRows::skip;
  }
  schema.add_missing_values(options.missing_values);
  comm::together(world_, [&] {
    for (const InputFile& file : input_.files) add_part(file, schema, options);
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
      throw bad_input("{}: holds no {}row", input_.files[part].name,
                      counts_.bad_rows > 0 ? "valid " : "");
    }
  });
  report(findings, options.layout.needs_label);
}

std::string ClickLog::name() const {
  const std::size_t more = input_.files.size() - 1;
  return input_.files.front().name + (more == 0 ? "" : " and " + count_of(more, "more file"));
}

void ClickLog::add_part(const InputFile& file, const clicks::Schema& schema,
                        const ReadOptions& options) {
  const std::size_t size = file.text.size();
  const std::string head = file.text.read_text(0, std::min(size, clicks::kHeadBytes));
  clicks::Layout layout =
      clicks::detect_layout(file.name, head, head.size() == size, schema, options.layout);
  const Range text{layout.leading_bytes, size};
  const std::size_t first = parts_.empty() ? 0 : parts_.back().extents.end;
  parts_.push_back({std::move(layout), text, {first, first + ceil_div(text.size(), kExtentBytes)}});
}

std::size_t ClickLog::part_of(std::size_t extent) const {
  const auto lies_before = [&](const Part& part) { return part.extents.end <= extent; };
  return std::ranges::partition_point(parts_, lies_before) - parts_.begin();
}

io::LineReader ClickLog::lines_of(std::size_t part, Range extents) const {
  const auto offset_of = [&](std::size_t extent) {
    return parts_[part].text.begin + (extent - parts_[part].extents.begin) * kExtentBytes;
  };
  return {input_.files[part].text, parts_[part].text,
          Range{offset_of(extents.begin), offset_of(extents.end)}, clicks::kMaxLineBytes};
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
  clicks::RowParser parser(parts_[part].layout);
  io::LineReader lines = lines_of(part, extents);
  RowCounts& counts = result.counts;
  while (const std::optional<io::Line> line = lines.next()) {
    if (result.first_bad_row && bad_rows_ == BadRows::refuse) return;
    const std::size_t number =
        parts_[part].extents.begin + (line->offset - parts_[part].text.begin) / kExtentBytes;
    Extent& extent = result.extents[number - result.first_extent];
    if (extent.lines++ == 0) stop::check();
    const Outcome outcome = parser.parse(line->text, line->is_terminated);
    if (outcome == Outcome::blank) {
      counts.blank_lines += parser.is_header(line->text) ? 0 : 1;
    } else if (outcome == Outcome::bad) {
      ++counts.bad_rows;
      if (bad_rows_ == BadRows::keep_place) ++extent.rows;
      if (!result.first_bad_row) result.first_bad_row = {number, extent.lines, parser.problem()};
    } else {
      ++extent.rows;
      counts.add(parser.row(), hash_text(line->text));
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
  for (const Extent& extent : extents) first_rows_.push_back(first_rows_.back() + extent.rows);

  // A scan that stops at a bad row leaves later lines uncounted. The first such row is unaffected.
  const auto describe = [&](const std::optional<Finding>& row) -> std::string {
    if (!row) return "";
    const std::size_t part = part_of(row->extent);
    std::size_t line = parts_[part].layout.leading_lines + row->line;
    for (std::size_t i = parts_[part].extents.begin; i < row->extent; ++i) line += extents[i].lines;
    return fmt::format("{}:{}: {}", input_.files[part].name, line, row->cause);
  };
  return {describe(mine.first_bad_row), describe(mine.first_short_row),
          describe(mine.first_long_bag)};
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

void ClickLog::read(Range rows, const Visit& visit) const {
  while (!rows.empty()) {
    const std::size_t extent =
        std::ranges::upper_bound(first_rows_, rows.begin) - first_rows_.begin() - 1;
    const std::size_t end = std::min(rows.end, first_rows_[parts_[part_of(extent)].extents.end]);
    read_from(extent, {rows.begin, end}, visit);
    rows.begin = end;
  }
}

void ClickLog::read_from(std::size_t extent, Range rows, const Visit& visit) const {
  const std::size_t part = part_of(extent);
  const auto changed = [&] {
    return bad_input("{}: the file changed while it was in use", input_.files[part].name);
  };
  // Only where bad rows were left out does counting rows take parsing them.
  const bool must_parse_all = bad_rows_ == BadRows::skip && counts_.bad_rows > 0;
  clicks::RowParser parser(parts_[part].layout);
  io::LineReader lines = lines_of(part, {extent, parts_[part].extents.end});
  for (std::size_t row = first_rows_[extent]; row < rows.end;) {
    const std::optional<io::Line> line = lines.next();
    if (!line) throw changed();
    if (row < rows.begin && !must_parse_all) {
      row += parser.is_blank(line->text) ? 0 : 1;
      continue;
    }
    const Outcome outcome = parser.parse(line->text, line->is_terminated);
    const bool is_bad = outcome == Outcome::bad;
    if (is_bad && counts_.bad_rows == 0) throw changed();
    if (outcome == Outcome::blank || (is_bad && bad_rows_ == BadRows::skip)) continue;
    if (row++ >= rows.begin) visit(is_bad ? nullptr : &parser.row());
  }
}

}  // namespace rondo::ctr
