#include "table/proposal/proposal.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "table/column_matching.hpp"
#include "table/column_names.hpp"
#include "table/proposal/column_profile.hpp"
#include "table/proposal/label_finder.hpp"

namespace rondo::table {
namespace {

/// These markers count as missing in categorical columns too. NA and None could be categories.
constexpr std::array<std::string_view, 5> kSureMarks{"?", "\\N", "NULL", "N/A", "#N/A"};

/// Whether the names are those that pandas gives to the columns of an array: 0, 1, 2, ...
bool are_bare_numbers(io::Cells names) {
  if (!names.empty() && names.front().empty()) names = names.subspan(1);
  return numbers_the_columns(names) && (names.front() == "0" || names.front() == "1");
}

/// Appends rows from one part of the source. It leaves out malformed ones, which reading the log
/// will report.
void add_rows(Sample& sample, const Source::Info& info, Cursor row) {
  constexpr std::size_t most_cells = 1U << 18U;
  const std::size_t width = info.width();
  std::vector<std::string_view> cells(width);
  for (std::size_t taken = 0; taken < most_cells && row.next();) {
    if (row.note().is_empty() || !row.decode() || row.width() > width) continue;
    if (row.width() < width && !(info.may_lack_last_cells && 2 * row.width() > width)) continue;
    for (std::size_t i = 0; i < width; ++i) cells[i] = row.text(i);
    if (std::ranges::equal(cells, info.column_names)) continue;
    for (std::size_t i = 0; i < width; ++i) sample.cells[i].emplace_back(cells[i]);
    taken += width;
  }
}

/// Logs are often sorted by time or by label, so this takes rows from all over the source.
Sample take_sample(const Source& source) {
  constexpr std::size_t parts = 32;
  const Source::Info& info = source.info();
  if (info.width() > kMaxColumns) {
    throw bad_input("{}: has {}; the limit is {}", info.name, count_of(info.width(), "column"),
                    fmt::group_digits(kMaxColumns));
  }
  Sample sample{info.decimal_mark, info.column_names, {}};
  if (are_bare_numbers(std::vector<std::string_view>(sample.names.begin(), sample.names.end())))
    sample.names.clear();
  sample.names.resize(info.width());
  sample.cells.resize(info.width());
  for (std::size_t part = 0; part < parts; ++part) {
    add_rows(sample, info, Cursor(source.sample(part, parts), info.decimal_mark));
  }
  if (sample.cells.empty() || sample.rows() == 0) {
    throw bad_input("{}: holds no row of {}", info.name, count_of(info.width(), "column"));
  }
  // Unnamed, empty columns at the end come from a separator at the end of each line.
  while (sample.cells.size() > 1 && sample.names.back().empty() &&
         std::ranges::all_of(sample.cells.back(), &std::string::empty)) {
    sample.names.pop_back();
    sample.cells.pop_back();
  }
  return sample;
}

bool reads_as_criteo(const InputFile& input, const Schema& criteo, const ProposalOptions& options) {
  try {
    const LayoutOptions layout{.ignored_columns = options.ignored_columns};
    const std::unique_ptr<Source> source = open_source(input, expecting(criteo, layout));
    return valid_share(*source, detect_layout(*source, criteo, layout)) > 0;
  } catch (const Error&) {
    return false;
  }
}

/// Criteo's rows with a column too many or too few are a mistake to report, not another log.
bool resembles_criteo(const Sample& sample) {
  constexpr std::size_t slack = 3;
  const Columns columns = Schema::criteo().columns();
  const std::vector<std::string_view> names(sample.names.begin(), sample.names.end());
  const std::size_t named = std::ranges::count_if(columns, [&](const Column& column) {
    return find_column(column.name, sample.names).has_value();
  });
  if (named + slack >= columns.size()) return true;
  if (!std::ranges::all_of(names, &std::string_view::empty) && !numbers_the_columns(names)) {
    return false;
  }
  const auto hashed = std::ranges::count_if(sample.cells, [&](const auto& cells) {
    return ColumnProfile("", cells, sample.decimal_mark, {}).is_hexadecimal(8);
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
      labels_.push_back(label_.values.parse(cell, sample.decimal_mark));
    }
  }

  std::string propose(SchemaFile file) && {
    Schema& schema = file.schema;

    schema.label_values = label_.values;
    const std::vector<std::string> names = column_names();
    log::info("proposing a schema from {} of {}:", count_of(sample_.rows(), "row"), name_);
    std::map<std::string, std::string> notes;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const ColumnProfile profile(sample_.names[i], sample_.cells[i], sample_.decimal_mark,
                                  options_.missing_values);
      const Guess guess = choose_kind(i, profile, schema);
      schema.add(guess.kind, names[i]);
      if (guess.kind == Kind::bag) schema.bags.back().separator = guess.separator;
      if (guess.holds_codes) schema.codes.push_back(schema.tokens.size() - 1);
      add_marks(profile, guess.kind, schema);
      const std::string& note = notes[names[i]] =
          (guess.reason.empty() ? "" : guess.reason + "; ") + profile.describe();
      log::info("  {:<18} {:<12} {}", shown(names[i]), name_of(guess.kind), note);
    }
    for (const std::string& leak : leaks_) {
      log::warning("column {} leaks the label, so it is ignored", leak);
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
      const auto place = find_column(wanted, names);
      if (!place) throw bad_input("{}: has no column {} to ignore", name_, quote(wanted));
      if (place == label_.column) {
        throw bad_input("{}: column {} is the label; name another with --label-column", name_,
                        quote(wanted));
      }
    }
    return names;
  }

  /// Combines the column's guess with the user's options. `schema` has the columns before this one.
  Guess choose_kind(std::size_t column, const ColumnProfile& profile, const Schema& schema) {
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
      return {Kind::ignored, "it leaks the label"};
    }
    return guess;
  }

  void add_marks(const ColumnProfile& profile, Kind kind, Schema& schema) const {
    for (const std::string_view mark : profile.marks()) {
      const std::array marker{std::string(mark)};
      if (kind == Kind::number) schema.add_missing_numbers(marker);
      const bool is_sure =
          (kind == Kind::token || kind == Kind::bag) && std::ranges::count(kSureMarks, mark) > 0;
      if (is_sure && !label_.values.parse(mark, sample_.decimal_mark)) {
        schema.add_missing_values(marker);
      }
    }
  }

  const std::string& name_;
  const Sample& sample_;
  const ProposalOptions& options_;
  FoundLabel label_;
  std::vector<std::optional<bool>> labels_;  // One for each row of the sample.
  std::vector<std::string> leaks_;
};

}  // namespace

std::string propose_schema(const InputFile& input, const ProposalOptions& options) {
  const auto start_with = [&](Schema schema, NumberEncoding::Rule usual) {
    schema.add_missing_values(options.missing_values);
    return SchemaFile{
        std::move(schema),
        {.encoding = options.encoding.value_or(usual), .min_count = options.min_count}};
  };
  const SchemaFile criteo = start_with(Schema::criteo(), NumberEncoding::Rule::minmax);
  const bool may_be_criteo = options.label_column.empty();
  if (!may_be_criteo || !reads_as_criteo(input, criteo.schema, options)) {
    const auto is_header = [](io::Cells cells) {
      return are_bare_numbers(cells) ? std::optional(true) : std::nullopt;
    };
    const std::unique_ptr<Source> source =
        open_source(input, {.hints = {.is_header = is_header, .is_usual_name = is_label_name}});
    const Sample sample = take_sample(*source);
    if (!may_be_criteo || !resembles_criteo(sample)) {
      return Proposer(input.name, sample, options)
          .propose(start_with({.separator = source->info().separator}, FitRules().encoding));
    }
  }
  log::info("treating {} as a log with Criteo's columns; pass --label-column if it is not one",
            input.name);
  return criteo.to_text({});
}

}  // namespace rondo::table
