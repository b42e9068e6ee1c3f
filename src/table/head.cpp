#include "table/head.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "io/cells.hpp"
#include "table/layout.hpp"

namespace rondo::table {
namespace {

void refuse_endless_line(const std::string& file, std::string_view text, std::size_t number) {
  if (text.find('\r') < text.find_last_not_of('\r') && !io::is_blank(text, ' ')) {
    throw bad_input("{}:{}: its lines end in CR alone; save it with LF or CRLF", file, number);
  }
  if (text.size() > kMaxLineBytes) {
    throw bad_input("{}:{}: the line is longer than 64 KiB", file, number);
  }
}

}  // namespace

Head::Head(std::string file_name, std::string_view text, bool is_whole_file)
    : file(std::move(file_name)), start(io::start_of_text(text, file)) {
  std::size_t number = 1;
  for (std::size_t begin = start; begin < text.size(); ++number) {
    const std::size_t end = std::min(text.find('\n', begin), text.size());
    const std::string_view line = text.substr(begin, end - begin);
    if (lines.empty()) refuse_endless_line(file, line, number);
    if (end == text.size() && !is_whole_file) break;
    begin = std::min(end + 1, text.size());
    const auto is_blank = [&](Separator with) { return io::is_blank(line, with.mark); };
    if (std::ranges::none_of(kSeparators, is_blank)) lines.push_back({line, number, begin});
  }
  if (lines.empty()) {
    throw bad_input("{}: {}", file,
                    is_whole_file ? "the file is empty" : "its first 256 KiB hold no row");
  }
}

std::string Head::place() const { return fmt::format("{}:{}", file, lines.front().number); }

void Head::refuse_encoded_formats() const {
  const std::string_view line = lines.front().text;
  // Times of day have colons too, but stand between separators.
  if (line.find_first_of(",;|") != std::string_view::npos || std::ranges::count(line, '\t') > 1) {
    return;
  }
  if (std::ranges::count(line, ':') < 2 || line.find(' ') > line.find(':') + 8) return;
  const bool is_slots = line.find(':') < line.find(' ');
  if (!is_slots && line.find(' ') > 2) return;
  throw bad_input("{}: is in {} format, whose values are encoded already; use the raw rows",
                  place(), is_slots ? "PaddlePaddle's slot" : "libffm or libsvm");
}

}  // namespace rondo::table
