#include "io/line_reader.hpp"

#include <algorithm>

namespace rondo::io {
namespace {

constexpr std::size_t kPieceBytes = 64U << 10U;

}  // namespace

LineReader::LineReader(const File& file, Range text, Range starts, std::size_t max_line_bytes)
    : file_(file),
      text_end_(text.end),
      starts_end_(std::min(starts.end, text.end)),
      max_line_bytes_(max_line_bytes),
      is_inside_line_(starts.begin > text.begin),
      // The byte before the range says whether a line begins with it.
      offset_(is_inside_line_ ? starts.begin - 1 : text.begin),
      buffer_(max_line_bytes + kPieceBytes) {}

std::optional<Line> LineReader::next() {
  if (is_inside_line_) skip_rest_of_line();
  if (offset_ >= starts_end_) return std::nullopt;

  std::size_t length = unread_.find('\n');
  while (length == std::string_view::npos && unread_.size() <= max_line_bytes_ && fill()) {
    length = unread_.find('\n');
  }
  const bool is_terminated = length != std::string_view::npos;
  const Line line{offset_, unread_.substr(0, std::min(length, max_line_bytes_ + 1)), is_terminated};
  consume(is_terminated ? length + 1 : unread_.size());
  is_inside_line_ = !is_terminated;
  return line;
}

void LineReader::skip_rest_of_line() {
  is_inside_line_ = false;
  while (offset_ < starts_end_ && (!unread_.empty() || fill())) {
    const std::size_t at = unread_.find('\n');
    if (at != std::string_view::npos) return consume(at + 1);
    consume(unread_.size());
  }
}

bool LineReader::fill() {
  const std::size_t kept = unread_.size();
  const std::size_t count = std::min(kPieceBytes, text_end_ - (offset_ + kept));
  if (count == 0) return false;
  if (unread_.data() != buffer_.data()) std::ranges::copy(unread_, buffer_.data());
  file_.read(offset_ + kept, std::as_writable_bytes(buffer_.span().subspan(kept, count)));
  unread_ = {buffer_.data(), kept + count};
  return true;
}

void LineReader::consume(std::size_t bytes) {
  unread_.remove_prefix(bytes);
  offset_ += bytes;
}

}  // namespace rondo::io
