// A click log made from text, for tests of how text is read.
#pragma once

#include "support/helpers.hpp"
#include "table/row_parser.hpp"

namespace rondo::test {

/// Calls `visit` with each row of a file called "log" that holds this text. Throws at a bad row.
template <class Visit>
void for_each_row(const std::string& text, const table::Schema& schema,
                  const table::LayoutOptions& options, const Visit& visit) {
  const table::InputFile input{"log", TempFolder().write("log", text)};
  const auto source = table::open_source(input, table::expecting(schema, options));
  const table::Layout layout = table::detect_layout(*source, schema, options);
  table::RowParser parser(layout);
  for (table::Cursor cursor(*source, {0, source->info().chunks}); cursor.next();) {
    const table::RowParser::Outcome outcome = parser.parse(cursor);
    if (outcome == table::RowParser::Outcome::bad) {
      throw bad_input("{}: {}", source->place(cursor.record()), parser.problem());
    }
    if (outcome != table::RowParser::Outcome::blank) visit(parser.row());
  }
}

}  // namespace rondo::test
