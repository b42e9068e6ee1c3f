// Reads and writes schema.toml, in which a user says what each column of a log is and how to encode
// it (docs/schema.md).
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "io/file.hpp"
#include "table/number_encoding.hpp"
#include "table/schema.hpp"

namespace rondo::table {

inline constexpr std::size_t kMaxSchemaBytes = 1U << 20U;
inline constexpr std::size_t kMaxMinCount = 1'000'000'000;
/// The min-count of large logs, of numbers, and of rows in Criteo's form.
inline constexpr std::size_t kUsualMinCount = 10;

/// How a column is fitted.
struct FitRules {
  /// Returns `min_count`, or the default for a column of this kind in a log of so many rows.
  std::size_t min_count_for(Kind kind, std::size_t rows) const;

  NumberEncoding::Rule encoding = NumberEncoding::Rule::piecewise;
  std::size_t buckets = 64;  ///< The most buckets that quantiles may have.
  /// How often a token must occur to get its own embedding, and the least size of a quantile
  /// bucket. 0 leaves that to the size of the log.
  std::size_t min_count = 0;
  bool has_max_values = false;  ///< Otherwise a bag is padded to its longest cell.
};

struct SchemaFile {
  /// Returns the text of a file. Throws unless it is a plain one within the limit.
  static std::string read(const io::Path& path);
  /// Parses that text. Throws, naming `origin`, the line and the column, unless a model could be
  /// trained by it.
  static SchemaFile parse(std::string_view text, const std::string& origin);

  /// Returns the file's text, with an explanation at the top, and a comment beside each column that
  /// has one in `notes`.
  std::string to_text(const std::map<std::string, std::string>& notes) const;

  const FitRules& rules_of(const std::string& column) const;

  Schema schema;
  FitRules defaults;
  /// These override the default rules, by the name of a column.
  std::map<std::string, FitRules> own_rules{};
};

}  // namespace rondo::table
