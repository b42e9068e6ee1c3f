#include "table/proposal.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "table/column_profile.hpp"
#include "table/header.hpp"
#include "table/headerless.hpp"
#include "table/label_finder.hpp"
#include "table/layout.hpp"
#include "table/sample.hpp"

namespace rondo::table {
namespace {

/// Unlike NA and None, these name no category either.
constexpr std::array<std::string_view, 5> kSureMarks{"?", "\\N", "NULL", "N/A", "#N/A"};

bool reads_as_criteo(const Head& head, std::string_view text, bool is_whole_file,
                     const Schema& criteo, const ProposalOptions& options) {
  try {
    const LayoutOptions layout{.ignored_columns = options.ignored_columns};
    return rows_read(detect_layout(head.file, text, is_whole_file, criteo, layout), head) > 0;
  } catch (const Error&) {
    return false;
  }
}

/// Criteo's rows with a column too many or too few are a mistake to report, not another log.
bool resembles_criteo(const Sample& sample) {
  constexpr std::size_t slack = 3;
  const Columns columns = Schema::criteo().columns();
  const std::vector<std::string_view> names(sample.names.begin(), sample.names.end());
  const std::size_t named = std::ranges::count_if(
      columns, [&](const Column& column) { return find_column(column.name, names).has_value(); });
  if (named + slack >= columns.size()) return true;
  if (!std::ranges::all_of(names, &std::string_view::empty) && !numbers_the_columns(names)) {
    return false;
  }
  const auto hashed = std::ranges::count_if(sample.cells, [&](const auto& cells) {
    return ColumnProfile("", cells, sample.separator, {}).is_hexadecimal(8);
  });
  return names.size() + slack >= columns.size() && names.size() <= columns.size() + slack &&
         hashed >= 20;
}

class Proposer {
 public:
  Proposer(const std::string& name, const Sample& sample, const ProposalOptions& options)
      : name_(name),
        sample_(sample),
        options_(options),
        label_(find_label(sample, options.label_column, name)) {
    for (const std::string& cell : sample.cells[label_.column]) {
      labels_.push_back(label_.values.parse(cell, sample.separator));
    }
  }

  std::string propose(SchemaFile file) && {
    Schema& schema = file.schema;
    schema.separator = sample_.separator;
    schema.label_values = label_.values;
    const std::vector<std::string> names = column_names();
    log::info("proposing a schema from {} of {}:", count_of(sample_.rows(), "row"), name_);
    std::map<std::string, std::string> notes;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const ColumnProfile profile(sample_.names[i], sample_.cells[i], sample_.separator,
                                  options_.missing_values);
      const Guess guess = settle(i, profile, schema);
      schema.add(guess.kind, names[i]);
      if (guess.kind == Kind::bag) schema.bags.back().separator = guess.separator;
      if (guess.holds_codes) schema.codes.push_back(schema.tokens.size() - 1);
      add_marks(profile, guess.kind, schema);
      const std::string& note = notes[names[i]] =
          (guess.reason.empty() ? "" : guess.reason + "; ") + profile.describe();
      log::info("  {:<18} {:<12} {}", shown(names[i]), name_of(guess.kind), note);
    }
    for (const std::string& leak : leaks_) {
      log::warning("column {} gives the label away, so it is ignored", leak);
    }
    return file.to_text(notes);
  }

 private:
  std::vector<std::string> column_names() const {
    std::vector<std::string> names;
    for (const std::string& given : sample_.names) {
      const std::string name = given.empty() ? positional_name(names.size()) : given;
      if (std::ranges::count(names, name) > 0) {
        throw bad_input("{}: the header has column {} twice", name_, shown(name));
      }
      names.push_back(name);
    }
    for (const std::string& wanted : options_.ignored_columns) {
      const auto place =
          find_column(wanted, std::vector<std::string_view>(names.begin(), names.end()));
      if (!place) throw bad_input("{}: has no column {} to ignore", name_, quote(wanted));
      if (place == label_.column) {
        throw bad_input("{}: column {} is the label; name another with --label-column", name_,
                        quote(wanted));
      }
    }
    return names;
  }

  /// `schema` has the columns before this one.
  Guess settle(std::size_t column, const ColumnProfile& profile, const Schema& schema) {
    const std::string& given = sample_.names[column];
    const std::string name = given.empty() ? positional_name(column) : given;
    if (column == label_.column) return {Kind::label, label_.reason};
    if (is_listed(options_.ignored_columns, column, name)) {
      return {Kind::ignored, "by --ignore-columns"};
    }
    if (given.empty() && !sample_.names[label_.column].empty()) {
      return {Kind::ignored, "the header has no name for it"};
    }
    Guess guess = profile.guess();
    if (guess.kind == Kind::id || guess.kind == Kind::weight) {
      if (std::ranges::count(schema.order, guess.kind) > 0) guess.kind = Kind::ignored;
    } else if (guess.kind != Kind::ignored && profile.gives_away(labels_)) {
      leaks_.push_back(shown(name));
      return {Kind::ignored, "it gives the label away"};
    }
    return guess;
  }

  void add_marks(const ColumnProfile& profile, Kind kind, Schema& schema) const {
    for (const std::string_view mark : profile.marks()) {
      const std::array marker{std::string(mark)};
      if (kind == Kind::number) schema.add_missing_numbers(marker);
      const bool is_sure =
          (kind == Kind::token || kind == Kind::bag) && std::ranges::count(kSureMarks, mark) > 0;
      if (is_sure && !label_.values.parse(mark, sample_.separator)) {
        schema.add_missing_values(marker);
      }
    }
  }

  const std::string& name_;
  const Sample& sample_;
  const ProposalOptions& options_;
  FoundLabel label_;
  std::vector<std::optional<bool>> labels_;  // Of the sample's rows.
  std::vector<std::string> leaks_;
};

}  // namespace

std::string propose_schema(const std::string& name, const io::File& file,
                           const ProposalOptions& options) {
  const std::string text = file.read_text(0, std::min(file.size(), kHeadBytes));
  const bool is_whole_file = text.size() == file.size();
  const Head head(name, text, is_whole_file);
  const auto start_with = [&](Schema schema, NumberEncoding::Rule usual) {
    schema.add_missing_values(options.missing_values);
    return SchemaFile{
        std::move(schema),
        {.encoding = options.encoding.value_or(usual), .min_count = options.min_count}};
  };
  const SchemaFile criteo = start_with(Schema::criteo(), NumberEncoding::Rule::minmax);
  const bool may_be_criteo = options.label_column.empty();
  if (!may_be_criteo || !reads_as_criteo(head, text, is_whole_file, criteo.schema, options)) {
    const Sample sample = Sample::take(head, file);
    if (!may_be_criteo || !resembles_criteo(sample)) {
      return Proposer(name, sample, options).propose(start_with({}, FitRules().encoding));
    }
  }
  log::info("taking the columns of {} for Criteo's; with --label-column, it is any other log",
            name);
  return criteo.to_text({});
}

}  // namespace rondo::table
