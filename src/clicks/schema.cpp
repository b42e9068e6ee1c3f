#include "rondo/clicks/schema.hpp"

#include <cmath>
#include <iterator>

#include <fmt/compile.h>

#include "rondo/core/text.hpp"

namespace rondo::clicks {
namespace {

std::vector<std::string> numbered(char prefix, int count) {
  std::vector<std::string> names;
  for (int i = 1; i <= count; ++i) names.push_back(fmt::format("{}{}", prefix, i));
  return names;
}

void append_token(std::string& text, std::string_view token) {
  if (token.starts_with('"') || token.find('\t') != std::string_view::npos) {
    text += fmt::format("\"{}\"", replace_all(std::string(token), "\"", "\"\""));
  } else {
    text += token;
  }
}

}  // namespace

Schema Schema::criteo() { return {"label", numbered('I', 13), numbered('C', 26)}; }

void append_row(std::string& text, const Row& row, bool with_label) {
  if (with_label && !row.standard_text.empty()) {
    text.append(row.standard_text).push_back('\n');
    return;
  }
  if (with_label) text += row.label > 0 ? "1\t" : "0\t";
  for (const double number : row.numbers) {
    if (!std::isnan(number)) fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}"), number);
    text += '\t';
  }
  for (const std::string_view token : row.tokens) {
    append_token(text, token);
    text += '\t';
  }
  text.back() = '\n';
}

}  // namespace rondo::clicks
