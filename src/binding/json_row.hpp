// One row as a source. Making an Arrow table of a single row takes Python longer than scoring it,
// so the row comes as JSON: [[names], [cells]]. A cell gives what it would in Arrow. A timestamp is
// written as {"microseconds": N}, which counts from 1970 in UTC.
#pragma once

#include "table/source.hpp"

namespace rondo::binding {

/// `name` stands for the row in messages.
std::unique_ptr<table::Source> open_json_row(std::string name, std::string_view json);

}  // namespace rondo::binding
