// The names and marks of the files in a run's folder, on which their writers and readers agree.
#pragma once

#include <string_view>

namespace rondo::io {

inline constexpr std::string_view kCheckpointPrefix = "checkpoint-";
inline constexpr std::string_view kSettingsName = "settings.toml";
/// The first line of the settings begins with this.
inline constexpr std::string_view kSettingsMark = "# For: rondo ";
inline constexpr std::string_view kTextLogName = "train.log";

// The log for programs (docs/report.md).
inline constexpr std::string_view kRunLogName = "log.jsonl";
inline constexpr std::string_view kRunLogFormat = "rondo-log";
/// New events and keys leave it as it is, since readers pass over those that they do not know.
inline constexpr unsigned kRunLogVersion = 1;

}  // namespace rondo::io
