// What the writer and the reader of a run's log agree on, beside its keys (docs/report.md).
#pragma once

#include <string_view>

namespace rondo::io {

inline constexpr std::string_view kRunLogName = "log.jsonl";
inline constexpr std::string_view kRunLogFormat = "rondo-log";
/// New events and keys leave it as it is, since readers pass over those that they do not know.
inline constexpr unsigned kRunLogVersion = 1;

}  // namespace rondo::io
