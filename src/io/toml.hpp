// What the readers and writers of settings and schemas need beside a TOML parser.
#pragma once

#include <string>
#include <string_view>

namespace rondo::io {

/// Throws, naming `origin` and the line, if a key has more than 16 dotted parts. Call it before
/// parsing: toml++ recurses once for each part, without a limit.
void check_toml_keys(std::string_view text, const std::string& origin);

/// Whether a TOML file can hold this text, which means that it is UTF-8.
bool is_utf8(std::string_view text);

/// `text` as a TOML string, in quotes and with control characters escaped. TOML cannot hold bytes
/// that are not UTF-8, which file names may have. In such text, each byte from 0x80 up is written
/// as the private-use character U+F700 plus that byte.
std::string toml_string(std::string_view text);

/// Turns those private-use characters in a parsed string back into their bytes.
std::string restore_raw_bytes(std::string_view text);

}  // namespace rondo::io
