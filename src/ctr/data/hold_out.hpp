// Chooses a log's validation rows, so that they and the other rows each have both labels. The
// result depends on the rows alone, and not on the seed, the files or the ranks. The functions that
// take a log are collective, and need it to have been scanned.
#pragma once

#include <optional>

#include "ctr/data/log_scanner.hpp"

namespace rondo::ctr {

/// Returns the rows that `hold_out_sample` tries first, and keeps unless one label is very rare.
RowSelection first_sample(std::size_t count, std::size_t rows);

/// Holds out `count` rows from all over the log. Returns nothing if one label is too rare to be in
/// both parts.
std::optional<RowSelection> hold_out_sample(const LogScanner& log, std::size_t count);

/// Holds out the last `count` rows, which in a log in order of time are most like the rows to come.
/// If the log turns out to be sorted by label, this is `hold_out_sample` instead. So it is
/// if the log has other labels than one binary one, since that check needs clicks.
std::optional<RowSelection> hold_out_last(const LogScanner& log, std::size_t count);

}  // namespace rondo::ctr
