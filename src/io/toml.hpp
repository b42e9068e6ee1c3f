// Helpers for the TOML files of settings and schemas: a guard for the parser, and string escaping.
#pragma once

#include <string>
#include <string_view>

namespace rondo::io {

/// Throws, naming `origin` and the line, if a key has more than 16 dotted parts. Call it before
/// parsing: toml++ recurses once for each part, without a limit.
void check_toml_keys(std::string_view text, const std::string& origin);

/// Returns whether `text` is valid UTF-8, which is all that a TOML file can hold.
bool is_utf8(std::string_view text);

/// Returns `text` as a TOML string, in quotes and with control characters escaped. TOML cannot hold
/// invalid UTF-8, but file names can. In such text, each byte from 0x80 up is written as the
/// private-use character U+F700 plus that byte.
std::string toml_string(std::string_view text);

/// Turns those private-use characters in a parsed string back into their bytes.
std::string restore_raw_bytes(std::string_view text);

}  // namespace rondo::io
