#pragma once

#include "report/fields.hpp"
#include "report/run.hpp"

namespace rondo::report {

/// From a validation's line or a test's summary. Throws as fields.hpp does.
Result result_of(const Json& object);

}  // namespace rondo::report
