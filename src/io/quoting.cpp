#include "io/quoting.hpp"

#include <algorithm>

#include "io/cells.hpp"

namespace rondo::io {
namespace {

class Lexer {
 public:
  Lexer(std::string_view text, char separator, Quoting quoting, std::string& storage)
      : text_(text), separator_(separator), quoting_(quoting), storage_(storage) {}

  Reading read(std::vector<std::string_view>& cells) && {
    for (bool has_more = true; has_more; has_more = pass_separator()) {
      position_ = after_spaces(position_);
      const bool is_quoted = quoting_ != Quoting::none && at(position_) == '"';
      const std::string_view cell = is_quoted ? read_quoted() : read_bare();
      if (!reading_.problem.empty()) return reading_;
      cells.push_back(trim(cell));
    }
    reading_.length = std::min(text_.find('\n', position_), text_.size());
    return reading_;
  }

 private:
  /// The text behaves as if line feeds followed it.
  char at(std::size_t i) const { return i < text_.size() ? text_[i] : '\n'; }

  bool ends_line(std::size_t i) const {
    while (at(i) == '\r') ++i;
    return at(i) == '\n';
  }

  bool ends_cell(std::size_t i) const {
    if (at(i) == separator_) return separator_ != ':' || at(i + 1) == ':';
    return ends_line(i);
  }

  std::size_t after_spaces(std::size_t i) const {
    while (at(i) == ' ' || (at(i) == '\xC2' && at(i + 1) == '\xA0')) i += at(i) == ' ' ? 1 : 2;
    return i;
  }

  /// Moves from the end of a cell to the next one. Returns false if the row has no other.
  bool pass_separator() {
    if (separator_ == ' ') position_ = after_spaces(position_);
    if (ends_line(position_)) return false;
    if (separator_ != ' ') position_ += separator_ == ':' ? 2 : 1;
    return true;
  }

  /// Whether the character at `i` is a backslash that escapes the next one. Any other backslash
  /// stays, as in a Windows path, or in the \N that stands for a null.
  bool is_escape(std::size_t i, bool is_quoted) const {
    if (at(i) != '\\' || i + 1 == text_.size()) return false;
    const char next = at(i + 1);
    if (quoting_ == Quoting::escaped_in_quotes) return is_quoted && (next == '"' || next == '\\');
    return quoting_ == Quoting::escaped && (next == '"' || next == '\\' || next == separator_ ||
                                            next == '\n' || (next == '\r' && !ends_line(i + 1)));
  }

  /// Moves past one character, or past an escape and the character that follows it.
  void advance(bool is_quoted) {
    if (at(position_) == '\\' && is_escape(position_, is_quoted)) {
      has_escapes_ = true;
      ++position_;
    } else if (at(position_) == '\\' && quoting_ == Quoting::escaped) {
      reading_.is_odd |= at(position_ + 1) != 'N';
    }
    ++position_;
  }

  /// Returns the cell that lies between `begin` and `end`, without its escapes.
  std::string_view unescaped(std::size_t begin, std::size_t end, bool is_quoted) {
    if (!has_escapes_) return text_.substr(begin, end - begin);
    storage_.reserve(text_.size());  // It grows only once, so views into it stay valid.
    const std::size_t first = storage_.size();
    for (std::size_t i = begin; i < end; ++i) {
      if (is_escape(i, is_quoted) || (is_quoted && text_[i] == '"')) ++i;
      storage_ += text_[i];
    }
    return std::string_view(storage_).substr(first);
  }

  std::string_view fail(std::string_view problem, bool is_open = false) {
    reading_.problem = problem;
    reading_.is_open = is_open;
    return {};
  }

  std::string_view read_bare() {
    const std::size_t begin = position_;
    has_escapes_ = false;
    for (; !ends_cell(position_); advance(/*is_quoted=*/false)) {
      if (at(position_) == '\r') {
        return fail("it holds a carriage return; lines must end in LF or CRLF");
      }
      reading_.is_odd |= at(position_) == '"';
    }
    if (position_ == text_.size() && position_ > begin && text_.back() == '\n') {
      return fail("a backslash continues it, but no line follows", /*is_open=*/true);
    }
    return unescaped(begin, position_, /*is_quoted=*/false);
  }

  /// Moves to the quote that closes the cell. Returns false if there is none.
  bool find_closing_quote() {
    for (;; position_ += 2) {
      if (quoting_ == Quoting::doubled) position_ = text_.find('"', position_);
      while (position_ < text_.size() && text_[position_] != '"') advance(/*is_quoted=*/true);
      if (position_ >= text_.size()) return false;
      if (at(position_ + 1) != '"') return true;
      has_escapes_ = true;
      reading_.is_odd |= quoting_ != Quoting::doubled;
    }
  }

  std::string_view read_quoted() {
    constexpr std::string_view unclosed = "the quote that opens this cell is not closed";
    const std::size_t opening = position_++;
    has_escapes_ = false;
    if (!find_closing_quote()) return fail(unclosed, /*is_open=*/true);
    const std::size_t closing = position_++;
    if (separator_ != ' ') position_ = after_spaces(position_);
    if (ends_cell(position_)) return unescaped(opening + 1, closing, /*is_quoted=*/true);

    // The quotes belong to the text, as in `"Best" laptop`, if they are both within one cell.
    position_ = opening;
    const std::string_view cell = read_bare();
    if (position_ > closing) return cell;
    return fail(ends_line(position_) || text_.find('\n', opening) < closing
                    ? unclosed
                    : "text follows a closing quote");
  }

  std::string_view text_;
  char separator_;
  Quoting quoting_;
  std::string& storage_;
  std::size_t position_ = 0;
  bool has_escapes_ = false;  // Whether the current cell has any, or a doubled quote.
  Reading reading_;
};

}  // namespace

Reading read_row(std::string_view text, char separator, Quoting quoting,
                 std::vector<std::string_view>& cells, std::string& storage) {
  cells.clear();
  storage.clear();
  return Lexer(text, separator, quoting, storage).read(cells);
}

}  // namespace rondo::io
