#include "io/cell_splitter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <fmt/format.h>

#include "core/range.hpp"
#include "core/text.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace rondo::io {
namespace {

/// The order in which the conventions are tried, without and with `Dialect::has_escapes`.
constexpr std::array<std::array<Quoting, 4>, 2> kQuotings{
    {{Quoting::doubled, Quoting::escaped, Quoting::escaped_in_quotes, Quoting::none},
     {Quoting::escaped, Quoting::escaped_in_quotes, Quoting::doubled, Quoting::none}}};

/// Masks with one bit for each of up to 64 bytes.
struct ByteMasks {
  std::uint64_t separators = 0;
  std::uint64_t specials = 0;  // Quotes, spaces, control characters and all beyond ASCII.
};

/// Returns the masks of the bytes of `line` from `first` on.
ByteMasks classify_bytes(std::string_view line, std::size_t first, char separator) {
  const std::size_t end = std::min(line.size(), first + 64);
  ByteMasks masks;
#ifdef __SSE2__
  // There are always as many loads, so that few branches depend on the length. Those that would
  // pass the end of the line overlap earlier ones, and their surplus bits are shifted out.
  const auto classify = [&](std::size_t loads, std::size_t width, const auto& load) {
#pragma GCC unroll 4
    for (std::size_t offset = 0; offset < loads * width; offset += width) {
      const std::size_t from = std::min(first + offset, end - width);
      const __m128i bytes = load(reinterpret_cast<const __m128i*>(line.data() + from));
      const auto mask_of = [&](__m128i matches) {
        const std::uint64_t bits = _mm_movemask_epi8(matches) & ((1 << width) - 1);
        return bits >> (first + offset - from) << offset;
      };
      masks.separators |= mask_of(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(separator)));
      masks.specials |= mask_of(_mm_cmplt_epi8(bytes, _mm_set1_epi8('"' + 1)));
    }
    return masks;
  };
  if (end >= 16) return classify(4, 16, [](const __m128i* at) { return _mm_loadu_si128(at); });
  if (end >= 8) return classify(2, 8, [](const __m128i* at) { return _mm_loadl_epi64(at); });
#endif
  for (std::size_t i = first; i < end; ++i) {
    const auto byte = static_cast<signed char>(line[i]);
    masks.separators |= static_cast<std::uint64_t>(line[i] == separator) << (i - first);
    masks.specials |= static_cast<std::uint64_t>(byte <= '"') << (i - first);
  }
  return masks;
}

bool contains(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }

bool is_empty_line(std::string_view line) {
  return line.find_first_not_of(" \r") == std::string_view::npos;
}

}  // namespace

bool CellSplitter::split_plain(std::string_view line) {
  // Cells are short and of uneven length, so a branch at each byte would often be mispredicted.
  std::uint64_t specials = 0;
  std::size_t begin = 0;
  std::size_t count = 0;
  if (cells_.empty()) cells_.resize(1);
  for (std::size_t first = 0; first < line.size(); first += 64) {
    if (cells_.size() <= count + 64) cells_.resize(count + 65);
    std::string_view* const cells = cells_.data();
    const ByteMasks masks = classify_bytes(line, first, dialect_.separator);
    specials |= masks.specials & ~masks.separators;
    for (std::uint64_t bits = masks.separators; bits != 0; bits &= bits - 1) {
      const std::size_t end = first + std::countr_zero(bits);
      cells[count++] = {line.data() + begin, end - begin};
      begin = end + 1;
    }
  }
  cells_[count] = line.substr(begin);
  count_ = count + 1;
  return specials == 0;
}

std::string_view CellSplitter::split(std::string_view row) {
  problem_.clear();
  quoting_ = Quoting::none;
  const std::string_view line = row.substr(0, row.size() - (row.ends_with('\r') ? 1 : 0));
  if (dialect_.separator != ' ' && dialect_.separator != ':' && row.size() <= kMaxRowBytes) {
    was_plain_ = split_plain(line);
    const bool may_have_escapes =
        (dialect_.has_escapes || (width_ != 0 && count_ != width_)) && contains(line, '\\');
    if (was_plain_ && !may_have_escapes) return {};
    const auto is_in_line = [&](char c) { return contains(line, c); };
    if (!may_have_escapes && std::ranges::none_of(std::array{'"', '\r', '\n', '\0'}, is_in_line)) {
      for (std::string_view& cell : std::span(cells_).first(count_)) cell = trim(cell);
      return {};
    }
  }
  if (split_first(row, /*is_whole=*/true) < row.size() && problem_.empty()) {
    problem_ = "it has several lines";
  }
  return problem_;
}

std::optional<std::size_t> CellSplitter::split_first(std::string_view text, bool is_whole) {
  is_whole |= text.size() > kMaxRowBytes;
  text = text.substr(0, is_whole ? kMaxRowBytes + 1 : text.rfind('\n') + 1);
  if (text.empty() && !is_whole) return std::nullopt;
  const std::size_t first_line = std::min(text.find('\n'), text.size());
  was_plain_ = false;
  count_ = 0;
  if (first_line > kMaxRowBytes) {
    problem_ = "the line is longer than 16 MiB";
    return first_line;
  }

  // A reading without fault is taken at once. Next best is the first that has the right width, and
  // then the first that is one line of another width, which the caller will report.
  enum class Grade { malformed, other_width, odd, right };
  const std::span quotings(kQuotings[dialect_.has_escapes ? 1 : 0]);
  Grade best = Grade::malformed;
  quoting_ = Quoting::doubled;
  Reading reading;
  for (const Quoting quoting : quotings.first(allows_stray_quotes() ? 4 : 3)) {
    reading = read(text, quoting);
    if (reading.is_open && !is_whole) return std::nullopt;
    if (!reading.problem.empty()) continue;
    Grade grade = reading.is_odd ? Grade::odd : Grade::right;
    if (width_ != 0 && cells_.size() != width_) grade = Grade::other_width;
    if (grade <= best) continue;
    best = grade;
    quoting_ = quoting;
    if (best == Grade::right) break;
  }
  if (best != Grade::right) reading = read(text, quoting_);

  problem_.clear();
  if (!reading.problem.empty()) {
    problem_ = fmt::format("column {}: {}", cells_.size() + 1, reading.problem);
    return first_line;
  }
  count_ = cells_.size();
  if (contains(text.substr(0, reading.length), '\0')) {
    problem_ = "it holds a zero byte, so it is not text";
  }
  return reading.length;
}

Reading CellSplitter::read(std::string_view text, Quoting quoting) {
  Reading reading = read_row(text, dialect_.separator, quoting, cells_, unescaped_);
  if (width_ == 0) return reading;
  if (reading.is_open) {
    // No more text needs to be read for a row that is refused whatever follows.
    std::size_t run = 0;
    for (std::size_t begin = 0, end = 0; begin < text.size() && reading.is_open; begin = end + 1) {
      end = std::min(text.find('\n', begin), text.size());
      reading.is_open = !ends_long_run(text.substr(begin, end - begin), run);
    }
  }
  const std::string_view row = text.substr(0, reading.length);
  if (!contains(row, '\n')) return reading;
  if (cells_.size() == width_ && row.size() <= kMaxRowBytes && !holds_rows(row)) return reading;
  // The row's first line shows which cell goes on.
  read_row(row.substr(0, row.find('\n') + 1), dialect_.separator, quoting, cells_, unescaped_);
  return {.problem =
              "the quote that opens this cell is not closed on this line, and the lines up to "
              "the next quote do not form one row"};
}

bool CellSplitter::allows_stray_quotes() const { return !contains(",; ", dialect_.separator); }

bool CellSplitter::looks_like_row(std::string_view line) const {
  std::size_t separators = std::ranges::count(line, dialect_.separator);
  if (dialect_.separator == ':') separators /= 2;
  // A row may have lost the tabs at its end.
  return separators + 1 == width_ || (dialect_.separator == '\t' && 2 * separators >= width_);
}

bool CellSplitter::ends_long_run(std::string_view line, std::size_t& run) const {
  if (is_empty_line(line)) return false;
  run = looks_like_row(line) ? run + 1 : 0;
  // In a narrow table a line of prose may look like a row by chance, so it takes more of them.
  constexpr std::size_t fewest_lines = 8;
  constexpr std::size_t fewest_separators = 64;
  return run >= fewest_lines && run * (std::max<std::size_t>(width_, 2) - 1) >= fewest_separators;
}

bool CellSplitter::holds_rows(std::string_view lines) const {
  const auto starts_with_number = [&](std::string_view line) {
    return is_number(line.substr(0, line.find(dialect_.separator)));
  };
  // Where stray quotes are usual, two lines are enough if they are alike, and if the first has no
  // other quote.
  bool are_all_rows = allows_stray_quotes() && width_ > 1 &&
                      std::ranges::count(lines.substr(0, lines.find('\n')), '"') <= 1;
  std::size_t run = 0;
  for (const std::string_view line : split_at(lines, "\n")) {
    if (ends_long_run(line, run)) return true;
    if (is_empty_line(line)) continue;
    are_all_rows &= run > 0 && starts_with_number(line) == starts_with_number(lines);
  }
  return are_all_rows && run > 1;
}

bool CellSplitter::may_pass_through(std::string_view line) const {
  if (!contains(line, '"')) return true;
  std::vector<std::string_view> cells;
  std::string storage;
  const auto stays_open = [&](char first, Quoting quoting) {
    const std::string text = fmt::format("{}{}\n", first, line);
    return read_row(text, dialect_.separator, quoting, cells, storage).is_open;
  };
  // The line would begin either inside quotes, or in a bare cell after an escaped line break.
  return stays_open('"', Quoting::doubled) || stays_open('"', Quoting::escaped) ||
         stays_open('"', Quoting::escaped_in_quotes) || stays_open('x', Quoting::escaped);
}

}  // namespace rondo::io
