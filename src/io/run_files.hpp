// The names of the files in a run's folder and the markers in them, shared by writers and readers.
#pragma once

#include <string_view>

namespace rondo::io {

inline constexpr std::string_view kCheckpointPrefix = "checkpoint-";
inline constexpr std::string_view kSettingsName = "settings.toml";
/// The first line of the settings file begins with this, which identifies it as Rondo's.
inline constexpr std::string_view kSettingsMark = "# For: rondo ";
inline constexpr std::string_view kTextLogName = "train.log";

/// The machine-readable log has one JSON object on each line (docs/report.md).
inline constexpr std::string_view kRunLogName = "log.jsonl";
inline constexpr std::string_view kRunLogFormat = "rondo-log";
/// New events and keys do not change the version, because readers skip those that they do not know.
inline constexpr unsigned kRunLogVersion = 1;

}  // namespace rondo::io
