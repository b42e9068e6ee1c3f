// Splits a log into training and validation rows, so that each part has both labels. The result
// depends on the rows alone, and not on the seed, the files or the ranks. Both functions are
// collective.
#pragma once

#include <optional>

#include "ctr/data/click_log.hpp"

namespace rondo::ctr {

/// Holds out `count` rows from all over the log. Returns nothing if one label is too rare to be in
/// both parts.
std::optional<ClickLog::Split> hold_out_sample(const ClickLog& log, std::size_t count);

/// Holds out the last `count` rows, which in a log in order of time are most like the rows to come.
/// If the log turns out to be sorted by label, this is `hold_out_sample` instead.
std::optional<ClickLog::Split> hold_out_last(const ClickLog& log, std::size_t count);

}  // namespace rondo::ctr
