// Markup that is safe by construction: text gets into it only by being escaped.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace rondo::report {

class Html {
 public:
  Html() = default;

  /// The program's own markup: nothing that is known only at run time converts to it.
  struct Literal {
    consteval Literal(const char* text) : markup(text) {}
    std::string_view markup;
  };

  static Html literal(Literal literal) { return Html(std::string(literal.markup)); }
  /// Of the arguments, numbers and `Html` go in as they are, and text escaped.
  template <class... Args>
  static Html of(Literal format, const Args&... args) {
    return Html(fmt::format(fmt::runtime(format.markup), admit(args)...));
  }
  static Html text(std::string_view text) { return of("{}", text); }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html html, const Html& more) { return html += more; }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  explicit Html(std::string markup) : markup_(std::move(markup)) {}

  static std::string admit(std::string_view text);
  static const std::string& admit(const Html& html) { return html.markup_; }
  static auto admit(std::integral auto number) { return number; }
  static auto admit(std::floating_point auto number) { return number; }

  std::string markup_;
};

/// At most `most` characters: the start of the text and its end.
std::string shorten(std::string_view text, std::size_t most);

// Numbers for reading. Each shows a dash for NaN.
/// "0.4871"
std::string as_figure(double value);
/// "25,000"
std::string as_count(double value);
/// "12.5%"
std::string as_percent(double share);
/// "4.2 s", "3 min 20 s", "5 h 2 min"
std::string as_duration(double seconds);

/// A different one for each index.
std::string colour_of(std::size_t index);
/// A name after a square of its colour.
Html swatch(std::string_view colour, std::string_view name);

struct Table {
  struct Row {
    std::vector<Html> cells;
    bool is_marked = false;
  };

  std::vector<Html> head;
  std::vector<Row> rows;
  bool is_numeric = true;  ///< All columns but the first.

  static Table with_head(const std::vector<std::string>& titles);
  void add(const Html& name, const std::vector<std::string>& texts);
  Html html() const;
};

// The parts of a page. Each is empty if its body is.
/// A card takes half of the page's width, or all of it.
enum class Width { half, full };
Html card(std::string_view title, std::string_view note, const Html& body,
          Width width = Width::half);
Html section(std::string_view title, const Html& cards);

Html document(std::string_view title, const Html& body);

}  // namespace rondo::report
