// Reads or proposes the schema of `preprocess` and `train`, and keeps it in their folder for
// editing.
//
// A proposal ends with a digest of itself. A schema.toml that still matches its digest may be
// replaced, and any other is the user's work, which is renamed instead.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ctr/data/log_scanner.hpp"
#include "table/schema_file.hpp"

namespace rondo::ctr {

inline constexpr std::string_view kSchemaName = "schema.toml";

struct SchemaOptions {
  io::Path path;
  // The rest shape the schema that is proposed when there is no `path`.
  std::vector<std::string> label_columns;
  /// `train` also applies these to a schema that it has not proposed.
  std::vector<std::string> objectives;
  std::vector<std::string> histories;
  std::vector<std::string> kept_columns;
  std::size_t min_count = table::FitRules().min_count;
  std::optional<table::NumberEncoding::Rule> number_rule;
};

class SchemaChoice {
 public:
  /// Collective. A proposal comes from the files of rank 0, or, if each site has its own, from
  /// those of the site that has the most bytes. `folder` is the command's output folder.
  SchemaChoice(const comm::Sites& sites, const InputFiles& input, const SchemaOptions& options,
               const ReadOptions& read, io::Path folder);

  const std::string& text() const { return text_; }
  const table::SchemaFile& plan() const { return plan_; }
  /// Whether it was proposed column by column, and so marks those of --ignore-columns itself.
  bool is_guessed() const { return is_guessed_; }

  /// Collective. Runs `work`, which reads rows by the schema. If they do not fit a guessed one, it
  /// leaves that in the folder for the user to correct, under a name that replaces no file.
  void try_on_rows(const comm::Communicator& world, const std::function<void()>& work) const;

 private:
  io::Path folder_;
  std::string text_;
  table::SchemaFile plan_;
  bool is_guessed_;
};

/// Writes schema.toml. An edited one that is there is renamed first, with a warning.
void write_schema(const io::Path& folder, const std::string& text);

}  // namespace rondo::ctr
