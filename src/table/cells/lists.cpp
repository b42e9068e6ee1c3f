#include "table/cells/lists.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>

#include <fmt/ranges.h>

#include "io/cells.hpp"
#include "table/cells/tokens.hpp"

namespace rondo::table {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";
constexpr std::string_view kEllipsis = "...";
constexpr std::array<std::string_view, 6> kNullItems{"null", "NULL", "None", "nan", "NaN", "<NA>"};

bool is_null_item(std::string_view item) { return std::ranges::count(kNullItems, item) > 0; }
bool is_truth(std::string_view item) { return item.size() > 3 && parse_boolean(item); }
bool is_white(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }
bool starts_with_quote(std::string_view text) {
  return text.starts_with('\'') || text.starts_with('"');
}

/// Removes the white space at the front of `text`, and returns whether there was any.
bool skip_white(std::string_view& text) {
  const std::size_t before = text.size();
  while (!text.empty() && is_white(text.front())) text.remove_prefix(1);
  return text.size() < before;
}

/// Removes the text before the first character that passes the test, and returns it without white
/// space at its end.
template <class Test>
std::string_view take_until(std::string_view& text, const Test& is_end) {
  std::string_view piece(text.begin(), std::ranges::find_if(text, is_end));
  text.remove_prefix(piece.size());
  while (!piece.empty() && is_white(piece.back())) piece.remove_suffix(1);
  return piece;
}

/// Returns what is between a list's brackets, or nothing if the cell has none.
std::optional<std::string_view> inside_brackets(std::string_view cell) {
  if (cell.size() < 2) return std::nullopt;
  if (cell == "set()") return "";
  for (const std::string_view wrapper : {"array(", "tensor(", "ARRAY", "array"}) {
    if (!cell.starts_with(wrapper) || !cell.substr(wrapper.size()).starts_with('[')) continue;
    const std::size_t end = cell.rfind(']');
    if (end == std::string_view::npos) return std::nullopt;
    return cell.substr(wrapper.size() + 1, end - wrapper.size() - 1);
  }
  const std::string_view inside = cell.substr(1, cell.size() - 2);
  const auto is_between = [&](char first, char last) {
    return cell.front() == first && cell.back() == last;
  };
  // A tuple has a comma even if it has one item, which tells it from a remark such as "(none)".
  const bool is_tuple =
      is_between('(', ')') && (inside.empty() || inside.find(',') < inside.size());
  if (is_between('[', ']') || is_between('{', '}') || is_tuple) return inside;
  return std::nullopt;
}

/// Whether white space ends an item, as in NumPy's [1 2] and ['a' 'b'], but not in [New York].
bool white_space_separates(std::string_view text) {
  for (skip_white(text); !text.empty() && !starts_with_quote(text); skip_white(text)) {
    const std::string_view word = take_until(text, is_white);
    if (!io::is_number(word) && !is_null_item(word) && !is_truth(word) && word != kEllipsis)
      return false;
  }
  return true;
}

/// Removes what Python prints before an item: the start of np.int64(7), or the u of u'a'. Returns
/// whether a closing parenthesis will follow the item.
bool skip_python_prefix(std::string_view& text) {
  if (text.starts_with("u'") || text.starts_with("b'")) text.remove_prefix(1);
  if (!text.starts_with("np.")) return false;
  const std::size_t opening = text.find_first_of("(, ");
  if (opening == std::string_view::npos || text[opening] != '(') return false;
  text.remove_prefix(opening + 1);
  return true;
}

/// Removes the hexadecimal digits of an escape such as \u00e9, which `text` has from its letter on.
std::optional<std::uint32_t> take_code_point(std::string_view& text) {
  const std::size_t letter = std::string_view("xuU").find(text.front());
  if (letter == std::string_view::npos) return std::nullopt;
  const std::size_t digits = 2U << letter;
  if (text.size() <= digits) return std::nullopt;
  std::uint32_t code = 0;
  const char* const last = text.data() + 1 + digits;
  if (std::from_chars(text.data() + 1, last, code, 16).ptr != last) return std::nullopt;
  text.remove_prefix(1 + digits);
  return code;
}

void append_utf8(std::vector<char>& text, std::uint32_t code) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  const unsigned more = 1U + (code >= 0x800 ? 1 : 0) + (code >= 0x1'0000 ? 1 : 0);
  text.push_back(static_cast<char>((0xFF80U >> more) | (code >> (6 * more))));
  for (unsigned i = more; i-- > 0;) {
    text.push_back(static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU)));
  }
}

/// Moves the escape that follows a backslash from `text`, which is not empty, to `item`.
void take_escape(std::string_view& text, std::vector<char>& item) {
  if (std::optional<std::uint32_t> code = take_code_point(text)) {
    // JSON writes a character beyond 16 bits as two surrogates.
    if (*code >= 0xD800 && *code < 0xDC00 && text.starts_with("\\u")) {
      text.remove_prefix(1);
      *code = 0x1'0000 + ((*code & 0x3FFU) << 10U) + (take_code_point(text).value_or(0) & 0x3FFU);
    }
    return append_utf8(item, *code);
  }
  const std::size_t control = std::string_view("nrtbf").find(text.front());
  item.push_back(control == std::string_view::npos ? text.front() : "\n\r\t\b\f"[control]);
  text.remove_prefix(1);
}

}  // namespace

bool ListSplitter::take_quoted(std::string_view& text) {
  const char mark = text.front();
  const std::size_t begin = rewritten_.size();
  for (text.remove_prefix(1); !text.empty();) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == '\\' && !text.empty()) {
      take_escape(text, rewritten_);
      continue;
    }
    if (c == mark && !text.starts_with(mark)) {
      items_.push_back(io::trim({rewritten_.data() + begin, rewritten_.size() - begin}));
      return true;
    }
    if (c == mark) text.remove_prefix(1);  // SQL doubles a quote.
    rewritten_.push_back(c);
  }
  return false;
}

bool ListSplitter::split_inside(std::string_view text) {
  const bool is_spaced = white_space_separates(text);
  for (skip_white(text); !text.empty(); skip_white(text)) {
    const bool is_wrapped = skip_python_prefix(text);
    if (starts_with_quote(text)) {
      if (!take_quoted(text)) return false;
    } else {
      const std::string_view item = take_until(text, [&](char c) {
        const bool is_bracket = c == '[' || c == ']' || c == '{' || c == '}';
        return c == ',' || is_bracket || (is_spaced && is_white(c)) || (is_wrapped && c == ')');
      });
      is_abridged_ |= item == kEllipsis;
      items_.push_back(is_null_item(item) ? "" : item);
    }
    if (is_wrapped && text.starts_with(')')) text.remove_prefix(1);
    const bool is_apart = skip_white(text) && is_spaced;
    if (text.starts_with(',')) {
      text.remove_prefix(1);
    } else if (!text.empty() && !is_apart) {
      return false;
    }
  }
  return true;
}

std::string_view ListSplitter::find_items(std::string_view cell, char separator) {
  items_.clear();
  rewritten_.clear();
  is_abridged_ = false;
  const std::optional<std::string_view> inside = inside_brackets(cell);
  // No item grows when it is rewritten, so views of the earlier ones stay valid.
  if (inside) rewritten_.reserve(cell.size());
  was_bracketed_ = inside && split_inside(*inside);
  if (was_bracketed_) {
    if (!is_abridged_) return {};
    return R"(has "..." in place of some values, as NumPy prints a long array; save it whole, )"
           "with tolist() or as Parquet";
  }
  items_.clear();
  for (std::size_t begin = 0; !cell.empty() && begin <= cell.size();) {
    const std::size_t end = std::min(cell.find(separator, begin), cell.size());
    const std::string_view item = io::trim(cell.substr(begin, end - begin));
    if (!item.empty() || separator != ' ') items_.push_back(item);
    begin = end + 1;
  }
  return {};
}

std::string_view ListSplitter::split(std::string_view cell, char separator) {
  const std::string_view problem = find_items(cell, separator);
  std::erase(items_, std::string_view());
  for (std::string_view& item : items_) item = without_zero_decimals(item);
  return problem;
}

void ListSplitter::split_words(std::string_view cell) {
  const auto is_mark = [](unsigned char c) { return c < 0x80 && std::ispunct(c) != 0; };
  items_.clear();
  was_bracketed_ = false;
  rewritten_.resize(cell.size());
  std::ranges::transform(cell, rewritten_.begin(), [](char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  });
  for (std::string_view text(rewritten_.data(), cell.size()); !text.empty(); skip_white(text)) {
    std::string_view word = take_until(text, is_white);
    // No-break spaces go too, since a reader of the written words would drop them.
    for (std::size_t before = 0; !word.empty() && before != word.size();) {
      before = word.size();
      if (is_mark(word.front())) word.remove_prefix(1);
      if (!word.empty() && is_mark(word.back())) word.remove_suffix(1);
      word = io::trim(word);
    }
    if (!word.empty()) items_.push_back(word);
  }
}

std::string_view ListSplitter::parse_vector(std::string_view cell, std::vector<float>& values) {
  const std::size_t first_mark = cell.find_first_of(",;|");
  const std::string_view problem =
      find_items(cell, first_mark == std::string_view::npos ? ' ' : cell[first_mark]);
  values.clear();
  if (!problem.empty()) return problem;
  for (const std::string_view item : items_) {
    const io::Number number = item.empty() ? io::Number{0, "is empty"} : io::parse_number(item);
    if (number.problem.empty()) {
      values.push_back(static_cast<float>(number.value));
    } else if (item.empty() || io::looks_missing(item)) {
      values.push_back(std::numeric_limits<float>::quiet_NaN());
    } else if (is_truth(item)) {
      values.push_back(parse_boolean(item) == true ? 1.0F : 0.0F);
    } else {
      return "is not a flat list of finite numbers";
    }
  }
  return {};
}

std::string join_list(std::span<const std::string_view> items, char separator) {
  std::string text = fmt::to_string(fmt::join(items, std::string_view(&separator, 1)));
  const auto is_plain = [&](std::string_view item) {
    return item.find(separator) == std::string_view::npos &&
           item.find_first_of(kWhiteSpace.substr(1)) == std::string_view::npos;
  };
  if (std::ranges::all_of(items, is_plain) && !inside_brackets(text) && !io::looks_missing(text)) {
    return text;
  }
  text.assign(1, '[');
  for (const std::string_view item : items) {
    text += '\'';
    for (const char c : item) {
      const bool is_escaped = c == '\'' || c == '"' || c == '\\' || (is_white(c) && c != ' ');
      text += is_escaped ? fmt::format("\\x{:02x}", int{c}) : std::string(1, c);
    }
    text += "',";
  }
  text.back() = ']';
  return text;
}

}  // namespace rondo::table
