// The building blocks of the page: markup, numbers as text, tables and cards. Logs can hold any
// text, so `Html` is safe by construction: a run-time string gets into it only by being escaped.
#pragma once

#include <concepts>
#include <string>
#include <vector>

#include <fmt/format.h>

namespace rondo::report {

class Html {
 public:
  /// Markup from the program's source. Only a compile-time string converts to it.
  struct Literal {
    consteval Literal(const char* text) : markup(text) {}
    std::string_view markup;
  };

  Html() = default;
  /// Escapes `text`. Control characters and invalid UTF-8 become U+FFFD.
  template <std::convertible_to<std::string_view> Text>
  Html(const Text& text) : markup_(escape(text)) {}

  /// Fills in a format string of fmt. Numbers and `Html` are inserted as they are; text is escaped.
  template <class... Args>
  static Html of(Literal format, const Args&... args) {
    Html html;
    html.markup_ = fmt::format(fmt::runtime(format.markup), argument(args)...);
    return html;
  }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html html, const Html& more) { return html += more; }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  static std::string escape(std::string_view text);
  static const std::string& argument(const Html& html) { return html.markup_; }
  static auto argument(std::integral auto number) { return number; }
  static auto argument(std::floating_point auto number) { return number; }

  std::string markup_;
};

/// Returns at most `most` characters of `text`, by replacing its middle with an ellipsis.
std::string shorten(std::string_view text, std::size_t most);

// These format a number for reading, and show a dash for NaN.
std::string as_figure(double value);      ///< For example, "0.4871".
std::string as_count(double value);       ///< For example, "25,000".
std::string as_percent(double share);     ///< For example, "12.5%".
std::string as_duration(double seconds);  ///< For example, "4.2 s", "3 min 20 s" or "5 h 2 min".

/// Returns a CSS colour, which differs from index to index.
std::string colour_of(std::size_t index);
/// Returns an entry of a legend: a square of `colour_of(colour)`, followed by the name.
Html swatch(std::size_t colour, std::string_view name);

struct Table {
  using Row = std::vector<Html>;

  Row head;
  std::vector<Row> rows;
  std::size_t marked_rows = 0;  ///< This many rows at the top are highlighted.
  bool is_numeric = true;       ///< If true, all columns but the first are aligned to the right.

  /// Returns nothing if there are no rows.
  Html html() const;
};

/// The share of the page's width that a card takes.
enum class Width { half, full };

// A page consists of sections, and a section of cards. Either is empty if its contents are.
Html card(std::string_view title, std::string_view note, const Html& body,
          Width width = Width::half);
Html section(std::string_view title, const Html& cards);
/// Returns the text of the whole page.
std::string document(std::string_view title, const Html& body);

}  // namespace rondo::report
