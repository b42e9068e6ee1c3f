// Recognises files that are not delimited UTF-8 text by their first bytes, so that the refusal can
// name the format and say what to do.
#pragma once

#include <string>
#include <string_view>

namespace rondo::io {

/// Throws if `head`, the start of a file's text, is that of a format such as JSON or Matrix Market,
/// or if its lines end in CR alone.
void refuse_other_text(std::string_view head, const std::string& file);

/// Throws if `head` is the start of a binary file, or of text in UTF-16.
void refuse_binary(std::string_view head, const std::string& file);

}  // namespace rondo::io
