#include "io/line_reader.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace rondo::io {
namespace {

constexpr std::size_t kPieceBytes = 64U << 10U;

}  // namespace

LineReader::LineReader(const File& file, Range text, Range starts, std::size_t max_line_bytes)
    : file_(&file),
      text_end_(text.end),
      starts_end_(std::min(starts.end, text.end)),
      max_line_bytes_(max_line_bytes),
      is_inside_line_(starts.begin > text.begin),
      // The byte before the range says whether a line begins with it.
      offset_(is_inside_line_ ? starts.begin - 1 : text.begin) {}

LineReader::LineReader(ByteStream& stream, std::size_t max_line_bytes)
    : stream_(&stream),
      text_end_(std::numeric_limits<std::size_t>::max()),
      starts_end_(text_end_),
      max_line_bytes_(max_line_bytes) {}

std::optional<Line> LineReader::next() {
  const std::optional<Line> line = peek();
  if (line) skip_to_line_end(line->text.size());
  return line;
}

std::optional<Line> LineReader::peek() {
  if (is_inside_line_) skip_rest_of_line();
  if (offset_ >= starts_end_ || (unread_.empty() && !fill())) return std::nullopt;
  std::size_t length = unread_.find('\n');
  while (length == std::string_view::npos && unread_.size() <= max_line_bytes_ &&
         fill(unread_.size())) {
    length = unread_.find('\n');
  }
  return Line{offset_, unread_.substr(0, std::min(length, max_line_bytes_ + 1)),
              length != std::string_view::npos};
}

std::string_view LineReader::look_ahead(std::size_t bytes) {
  if (unread_.size() < bytes) fill(bytes - unread_.size());
  return unread_;
}

void LineReader::skip(std::size_t bytes) {
  unread_.remove_prefix(bytes);
  offset_ += bytes;
}

void LineReader::skip_to_line_end(std::size_t bytes) {
  is_inside_line_ = bytes == unread_.size() || unread_[bytes] != '\n';
  skip(is_inside_line_ ? bytes : bytes + 1);
}

void LineReader::skip_rest_of_line() {
  is_inside_line_ = false;
  while (offset_ < starts_end_ && (!unread_.empty() || fill())) {
    const std::size_t at = unread_.find('\n');
    if (at != std::string_view::npos) return skip(at + 1);
    skip(unread_.size());
  }
}

bool LineReader::fill(std::size_t bytes) {
  const std::size_t kept = unread_.size();
  std::size_t count = std::min(std::max(kPieceBytes, bytes), text_end_ - (offset_ + kept));
  if (count == 0) return false;
  Buffer<char> outgrown;  // It holds the unread text until that is copied.
  if (kept + count > buffer_.size()) {
    outgrown = std::exchange(buffer_, Buffer<char>(kept + count + std::max(kept, kPieceBytes)));
  }
  if (unread_.data() != buffer_.data()) std::ranges::copy(unread_, buffer_.data());
  const std::span<std::byte> piece = std::as_writable_bytes(buffer_.span().subspan(kept, count));
  if (file_ != nullptr) {
    file_->read(offset_ + kept, piece);
  } else if (count = stream_->read(piece); count < piece.size()) {
    text_end_ = offset_ + kept + count;
  }
  unread_ = {buffer_.data(), kept + count};
  return count > 0;
}

}  // namespace rondo::io
