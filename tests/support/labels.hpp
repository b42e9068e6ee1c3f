// Shortens the schemas that tests write out.
#pragma once

#include "table/label.hpp"

namespace rondo::test {

/// Returns the labels of a schema that has just this binary one.
inline std::vector<table::Label> labels(const char* name) { return {table::Label{name}}; }

}  // namespace rondo::test
