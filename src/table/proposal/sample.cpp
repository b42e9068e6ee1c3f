#include "table/proposal/sample.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/random.hpp"
#include "core/stop.hpp"
#include "core/text.hpp"
#include "table/column_names.hpp"
#include "table/schema.hpp"

namespace rondo::table {
namespace {

// A sample that passes one of these limits loses half of its rows.
constexpr std::size_t kMostSampledRows = 1U << 16U;
constexpr std::size_t kMostSampledCells = 3U << 19U;
constexpr std::size_t kMostSampledBytes = 24U << 20U;

// A longer log is not passed through.
constexpr std::size_t kMostPassedRows = 1U << 23U;
constexpr std::size_t kMostPassedCells = 1U << 27U;
constexpr std::size_t kSpacedPlaces = 128;

/// Whether the names are those that pandas gives to the columns of an array: 0, 1, 2, ...
bool are_bare_numbers(io::Cells names) {
  if (!names.empty() && names.front().empty()) names = names.subspan(1);
  return numbers_the_columns(names) && (names.front() == "0" || names.front() == "1");
}

/// Returns the position of each of the header's columns in a source, which may have them in another
/// order. Returns nothing if it lacks one.
std::vector<std::size_t> positions_in(const Source::Info& info, std::span<const std::string> header,
                                      std::size_t width) {
  std::vector<std::size_t> positions(width);
  std::iota(positions.begin(), positions.end(), 0);
  if (header.empty() || !info.has_names() || std::ranges::equal(header, info.column_names)) {
    return info.width() == width ? positions : std::vector<std::size_t>();
  }
  for (std::size_t i = 0; i < width; ++i) {
    positions[i] = std::ranges::find(info.column_names, header[i]) - info.column_names.begin();
    if (positions[i] == info.width()) return {};
  }
  return positions;
}

}  // namespace

bool has_no_rows(const Source& source) {
  return source.info().chunks == 0 || source.info().width() == 0;
}

Sample::Sample(std::span<const InputFile> files) : origin_(files.front().name) {
  if (files.size() > 1) origin_ += " and " + count_of(files.size() - 1, "more file");
  dialect_ = open(*std::ranges::max_element(files, {}, &InputFile::size))->info().dialect;

  for (const InputFile& file : files) {
    const std::unique_ptr<Source> source = open(file);
    const Source::Info& info = source->info();
    if (has_no_rows(*source)) continue;
    if (info.width() > kMaxColumns) {
      throw bad_input("{}: has {}; the limit is {}", info.name, count_of(info.width(), "column"),
                      fmt::group_digits(kMaxColumns));
    }
    if (width_ == 0) {
      width_ = info.width();
      header_ = info.column_names;
    }
    const std::size_t most_rows = std::min(kMostPassedRows, kMostPassedCells / width_);
    if (add_rows(*source, Cursor(*source, {0, info.chunks}), most_rows - passed_)) continue;
    add_spaced_rows(files, most_rows);
    break;
  }
  if (rows() == 0) {
    throw bad_input("{}: holds no row{}", origin_,
                    width_ == 0 ? "" : " of " + count_of(width_, "column"));
  }

  if (!are_bare_numbers(std::vector<std::string_view>(header_.begin(), header_.end())))
    names_ = header_;
  names_.resize(width_);
  // Unnamed, empty columns at the end come from a separator at the end of each line.
  while (names_.size() > 1 && names_.back().empty() &&
         std::ranges::all_of(cells(names_.size() - 1), &std::string_view::empty)) {
    names_.pop_back();
  }
}

std::unique_ptr<Source> Sample::open(const InputFile& file) const {
  const auto is_header = [this](io::Cells cells) -> std::optional<bool> {
    // A part's header lacks the keys of its folders, which come last.
    const bool repeats_header =
        cells.size() <= header_.size() && std::equal(cells.begin(), cells.end(), header_.begin());
    if (repeats_header || are_bare_numbers(cells)) return true;
    if (width_ > 0 && header_.empty()) return false;
    return std::nullopt;
  };
  return open_source(
      file, {.hints = {.usual = dialect_, .is_header = is_header, .is_usual_name = is_label_name}});
}

bool Sample::add_rows(const Source& source, Cursor row, std::size_t most_rows) {
  const Source::Info& info = source.info();
  const std::vector<std::size_t> positions = positions_in(info, header_, width_);
  if (positions.empty()) return true;
  const Random draws(0);
  for (const std::size_t end = passed_ + most_rows; row.next();) {
    if (row.note().content != RowNote::Content::values) continue;
    if (passed_ == end) return false;
    if (passed_ % 4096 == 0) stop::check();
    const std::uint64_t draw = draws.bits(passed_++);
    if (draw > limit_ || !row.decode() || row.width() > info.width()) continue;
    const bool may_be_short = info.may_lack_last_cells && 2 * row.width() > info.width();
    if (row.width() < info.width() && !may_be_short) continue;
    draws_.push_back(draw);
    for (const std::size_t position : positions) add_cell(row, position);
    while (rows() > kMostSampledRows || rows() * width_ > kMostSampledCells ||
           (text_.size() > kMostSampledBytes && rows() > 1)) {
      limit_ /= 2;
      is_whole_ = false;
      drop_rows();
    }
  }
  return true;
}

void Sample::add_spaced_rows(std::span<const InputFile> files, std::size_t most_rows) {
  draws_.clear();
  text_.clear();
  starts_.assign(1, 0);
  limit_ = ~std::uint64_t{0};
  is_whole_ = false;
  std::uint64_t bytes = 0;
  for (const InputFile& input : files) bytes += input.size();
  std::uint64_t bytes_done = 0;
  std::size_t places_done = 0;
  for (const InputFile& input : files) {
    bytes_done += input.size();
    const std::size_t places = multiply_divide(bytes_done, kSpacedPlaces, bytes) - places_done;
    places_done += places;
    if (places == 0) continue;
    const std::unique_ptr<Source> source = open(input);
    for (std::size_t place = 0; place < places && !has_no_rows(*source); ++place) {
      add_rows(*source, Cursor(source->sample(place, places)), most_rows / kSpacedPlaces);
    }
  }
}

void Sample::add_cell(Cursor& row, std::size_t column) {
  const std::string_view cell = row.text(column);
  const bool may_be_respelled = row.decimal_mark(column) != io::DecimalMark::point &&
                                cell.find(',') != std::string_view::npos;
  if (may_be_respelled && row.number(column).problem.empty()) {
    text_ += fmt::to_string(row.number(column).value);
  } else {
    text_ += cell;
  }
  starts_.push_back(static_cast<std::uint32_t>(text_.size()));
}

void Sample::drop_rows() {
  std::size_t kept = 0;
  for (std::size_t row = 0; row < rows(); ++row) {
    if (draws_[row] > limit_) continue;
    const std::uint32_t from = starts_[row * width_];
    const std::uint32_t to = starts_[kept * width_];
    std::string::traits_type::move(&text_[to], &text_[from], starts_[(row + 1) * width_] - from);
    for (std::size_t i = 1; i <= width_; ++i) {
      starts_[kept * width_ + i] = starts_[row * width_ + i] - from + to;
    }
    draws_[kept++] = draws_[row];
  }
  draws_.resize(kept);
  starts_.resize(kept * width_ + 1);
  text_.resize(starts_.back());
}

std::vector<std::string_view> Sample::cells(std::size_t column) const {
  std::vector<std::string_view> cells(rows());
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const std::size_t cell = row * width_ + column;
    cells[row] = {text_.data() + starts_[cell], starts_[cell + 1] - starts_[cell]};
  }
  return cells;
}

}  // namespace rondo::table
