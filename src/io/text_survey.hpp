// Works out from a sample of rows what no single row shows: which decimal mark each column has, and
// whether a doubled backslash stands for one.
//
// A value such as 90.5, 0.123 or 1234.567 shows that its mark is the decimal one, and so settles
// 91.382 in the same column. The sample grows for as long as a column has only doubtful values.
#pragma once

#include <functional>
#include <string_view>

#include "io/text_form.hpp"

namespace rondo::io {

using RowVisitor = std::function<void(std::string_view)>;
/// Visits the rows in about `bytes` of the text below the header. Returns whether that was all.
using RowSampler = std::function<bool(std::size_t bytes, const RowVisitor& visit)>;

/// Sets the form's `decimal_marks`, and completes its dialect. `head` is the text from which the
/// form was detected. If that gives no cause for doubt, no rows are sampled. `usual` decides what
/// the sample leaves open, if it has the same separator.
void survey_rows(TextForm& form, std::string_view head, const Dialect& usual,
                 const RowSampler& sample);

}  // namespace rondo::io
