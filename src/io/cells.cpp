#include "io/cells.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "core/text.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace rondo::io {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// Whether a line has a quote, a space, a control character or anything beyond ASCII.
bool needs_slow_path(std::string_view line) {
  unsigned char found = 0;
  for (const char c : line) {
    found |= static_cast<unsigned char>(static_cast<signed char>(c) <= '"' && c != '\t');
  }
  return found != 0;
}

/// Returns a mask with a bit for each of up to 64 bytes, which is set where the byte is `wanted`.
std::uint64_t match_mask(char wanted, std::string_view text) {
  std::uint64_t bits = 0;
  std::size_t i = 0;
#ifdef __SSE2__
  for (; i + 16 <= text.size(); i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + i));
    const auto found = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)));
    bits |= static_cast<std::uint64_t>(found) << i;
  }
#endif
  for (; i < text.size(); ++i) bits |= static_cast<std::uint64_t>(text[i] == wanted) << i;
  return bits;
}

/// Whether the mark could group thousands, as in "1.382" and "-12,500", but not in "0.382".
bool may_group_digits(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const std::size_t mark = cell.find_first_of(".,");
  return mark >= 1 && mark <= 3 && cell.size() == mark + 4 && cell.front() != '0' &&
         cell.find_first_not_of("0123456789", mark + 1) == npos;
}

bool strip_pair(std::string_view& text, char first, char last) {
  if (text.size() < 2 || text.front() != first || text.back() != last) return false;
  text = text.substr(1, text.size() - 2);
  return true;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  for (std::size_t before = npos; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {std::string_view(" "), no_break_space}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string_view CellSplitter::split(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  was_plain_ = !needs_slow_path(line);
  if (was_plain_) {
    split_plain(line);
    return {};
  }
  cells_.clear();
  count_ = 0;
  if (line.find('\0') != npos) return "it holds a zero byte, so it is not text";
  line = line.substr(0, line.find_last_not_of('\r') + 1);
  if (line.find('\r') != npos) return "it holds a carriage return; lines must end in LF or CRLF";
  return split_with_quotes(line);
}

void CellSplitter::split_plain(std::string_view line) {
  // Cells are short and of uneven length, so a branch at each byte would often be mispredicted.
  if (cells_.size() <= line.size()) cells_.resize(line.size() + 1);
  std::string_view* cell = cells_.data();
  std::size_t begin = 0;
  for (std::size_t first = 0; first < line.size(); first += 64) {
    for (auto bits = match_mask(separator_, line.substr(first, 64)); bits != 0; bits &= bits - 1) {
      const std::size_t end = first + std::countr_zero(bits);
      *cell++ = {line.data() + begin, end - begin};
      begin = end + 1;
    }
  }
  *cell++ = line.substr(begin);
  count_ = cell - cells_.data();
}

std::string_view CellSplitter::split_with_quotes(std::string_view line) {
  unquoted_.clear();
  unquoted_.reserve(line.size());  // So that views into it stay valid.
  for (bool more = true; more;) {
    if (separator_ == ' ') line = trim(line);
    std::string_view cell = trim(line.substr(0, line.find(separator_)));
    if (cell.starts_with('"')) {
      const std::size_t begin = unquoted_.size();
      line.remove_prefix(line.find('"'));
      while (line.starts_with('"')) {
        const std::size_t closing = line.find('"', 1);
        if (closing == npos) return "a quote is not closed; a cell cannot span lines";
        unquoted_ += line.substr(1, closing - 1);
        line.remove_prefix(closing + 1);
        if (line.starts_with('"')) unquoted_ += '"';
      }
      if (!trim(line.substr(0, line.find(separator_))).empty()) {
        return "text follows a closing quote";
      }
      cell = trim(std::string_view(unquoted_).substr(begin));
    }
    cells_.push_back(cell);
    ++count_;
    const std::size_t end = line.find(separator_);
    more = end != npos;
    if (more) line.remove_prefix(end + 1);
  }
  return {};
}

std::string as_cell(const std::string& text) {
  if (text.find_first_of("\t\"") == npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

std::size_t start_of_text(std::string_view head, const std::string& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (head.starts_with("PAR1")) throw bad_input("{}: is a Parquet file, not text", file);
  if (head.starts_with("PK\x03\x04")) {
    throw bad_input("{}: is a zip archive or a workbook; unpack it, or save it as CSV", file);
  }
  if (head.substr(0, head.find('\n')).find('\0') != npos) {
    throw bad_input("{}:1: is binary or UTF-16; save it as UTF-8 text", file);
  }
  return head.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
}

bool is_blank(std::string_view line, char separator) {
  return std::ranges::all_of(line, [&](char c) {
    return c == separator || c == ' ' || c == '\t' || c == '\r' || c == '"';
  });
}

bool looks_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> markers{"na",   "n/a", "#n/a", "nan", "null",
                                                    "none", "\\n", "?",    "-"};
  return std::ranges::count(markers, to_lower(cell)) > 0;
}

void split_list(std::string_view cell, std::string_view separator, bool allows_brackets,
                std::vector<std::string_view>& values) {
  const bool has_brackets = allows_brackets && strip_pair(cell, '[', ']');
  values.clear();
  for (std::size_t begin = 0; begin < cell.size();) {
    const std::size_t end = std::min(cell.find(separator, begin), cell.size());
    std::string_view value = trim(cell.substr(begin, end - begin));
    if (has_brackets && !strip_pair(value, '\'', '\'')) strip_pair(value, '"', '"');
    if (!value.empty()) values.push_back(value);
    begin = end + separator.size();
  }
}

Number parse_any_number(std::string_view cell, DecimalMark mark) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  std::string with_point;
  if (mark == DecimalMark::point_or_comma) {
    if (may_group_digits(cell)) {
      return {0, "may have decimals or a thousands separator; save the file with tabs or commas"};
    }
    with_point = cell;
    std::ranges::replace(with_point, ',', '.');
    cell = with_point;
  }
  double value = 0;
  const char* const last = cell.data() + cell.size();
  const auto [end, error] = std::from_chars(cell.data(), last, value);
  if (end != last || error == std::errc::invalid_argument || std::isnan(value)) {
    return {0, "is not a number"};
  }
  if (error != std::errc() || std::abs(value) > std::numeric_limits<float>::max()) {
    return {0, "is out of range"};
  }
  return {value, {}};
}

}  // namespace rondo::io
