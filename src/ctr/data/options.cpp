// Declares the options for reading click logs, and those of the commands that prepare them.
#include "core/text.hpp"
#include "ctr/data/commands.hpp"
#include "table/schema_file.hpp"

namespace rondo::ctr {

using options::kMaxCount;
using options::OptionSet;

void declare(OptionSet& options, ReadOptions& read) {
  options.toggle("skip-bad-rows", read.skips_bad_rows,
                 "Skip and count malformed rows, instead of stopping at the first");
  options.words("ignore-columns", read.layout.ignored_columns,
                "Columns to leave out, by name or by position from 1");
  options.words("missing-values", read.missing_values, "Cells that count as empty, such as NA");
  options
      .path("scratch-dir", read.files.scratch_dir,
            "The folder for encoded rows, unpacked input and other temporary files (default: "
            "$TMPDIR or /tmp)")
      .per_rank();
}

void declare(OptionSet& options, SchemaOptions& schema) {
  const options::Condition has_schema{options.with("schema").holds,
                                      "with --schema, which decides that"};
  const auto& rules = table::NumberEncoding::rules();
  options.path("schema", schema.path,
               "An edited schema.toml (default: one is proposed from a sample of the rows)");
  options
      .words("label-column", schema.label_columns,
             "The label, or several, by name or by position from 1")
      .ineffective(has_schema);
  options.words("objective", schema.objectives,
                "binary, multiclass, regression, tweedie (skewed amounts) or soft (fractions): one "
                "for all labels, or one for each (default: by the label's values)");
  options
      .words("sequence-column", schema.histories,
             "HISTORY=COLUMN: a column that lists earlier values of another, the newest last")
      .ineffective(has_schema);
  options
      .words("keep-columns", schema.kept_columns,
             "Columns to keep as features although the proposal would leave them out")
      .ineffective(has_schema);
  options
      .number("min-count", schema.min_count, {1, table::kMaxMinCount},
              "A field's tokens that occur less often than this share one embedding (default: 2 to "
              "10, by the number of rows)")
      .ineffective(has_schema);
  options
      .choice("numeric-encoding", schema.number_rule, {rules.begin(), rules.end()},
              "How numbers are scaled or bucketed (default: log1p for Criteo's columns, "
              "else piecewise)")
      .ineffective(has_schema);
}

void declare(OptionSet& options, PreprocessOptions& preprocess) {
  options.paths("data-path", preprocess.data_paths, "The raw rows, or dac.tar.gz").required();
  options
      .output_folder(
          "output-dir", preprocess.output_dir, [&] { return outputs_of(preprocess); },
          "The folder for schema.toml, transform.h5, train.txt and valid.txt")
      .required();
  declare(options, preprocess.schema);
  options["objective"].ineffective(
      {options.with("schema").holds, "with --schema, which decides that"});
  options.add_check([&] {
    for (const std::string& name : preprocess.schema.objectives) {
      if (!table::Label::kinds().contains(name))
        throw bad_input(
            "--objective: {} is none of binary, multiclass, regression, soft and tweedie",
            quote(name));
    }
  });
  options.number("valid-share", preprocess.valid_share, {0.0, 1.0},
                 "The share of rows to hold out: the last ones, unless the log is sorted by label");
  options.number("shards", preprocess.shards, {1, 100'000},
                 "Also split the training rows into N files, train-0.txt and so on");
  options.toggle("overwrite", preprocess.overwrite, "Replace the files of an earlier run");
  declare(options, preprocess.read);
}

void declare(OptionSet& options, GenerateOptions& generate) {
  options.number("rows", generate.rows, {1, kMaxCount}, "The number of rows to write");
  options.number("seed", generate.log.seed, {0, kMaxCount},
                 "Other seeds give other rows from the same distribution");
  options.number("max-tokens", generate.log.max_tokens, {1, kMaxCount},
                 "The most distinct tokens in a field (default: as many as Criteo has)");
  options.toggle("no-labels", generate.log.omits_labels, "Leave out the label column");
  options.output("output", generate.output_path, io::FileKind::text,
                 "The file to write (default: standard output)");
}

}  // namespace rondo::ctr
