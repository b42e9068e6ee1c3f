#include "table/proposal/proposal.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "table/column_matching.hpp"
#include "table/column_names.hpp"
#include "table/proposal/column_profile.hpp"
#include "table/proposal/guesses.hpp"
#include "table/proposal/label_classes.hpp"
#include "table/proposal/label_finder.hpp"
#include "table/proposal/leaks.hpp"

namespace rondo::table {
namespace {

/// These markers count as missing in categorical columns too. NA and None could be categories.
constexpr std::array<std::string_view, 6> kSureMarks{"?", "\\N", "NULL", "N/A", "#N/A", "<NA>"};
/// A column that is called just "weight" is as likely a product's or a person's.
constexpr std::array<std::string_view, 6> kWeightNames{
    "sampleweight", "sampleweights", "rowweight", "exampleweight", "instanceweight", "lossweight"};

/// Whether the first file with rows has valid ones in Criteo's form.
bool reads_as_criteo(std::span<const InputFile> files, const Schema& criteo,
                     const ProposalOptions& options) {
  const LayoutOptions layout{.ignored_columns = options.ignored_columns};
  try {
    for (const InputFile& file : files) {
      const std::unique_ptr<Source> source = open_source(file, expecting(criteo, layout));
      if (!has_no_rows(*source))
        return valid_share(*source, detect_layout(*source, criteo, layout)) > 0;
    }
  } catch (const Error&) {
    // Either the table has other columns, or sampling it will meet the same error.
  }
  return false;
}

/// Criteo's rows with a column too many or too few are a mistake to report, not another log.
bool resembles_criteo(const Sample& sample) {
  constexpr std::size_t slack = 3;
  const Columns columns = Schema::criteo().columns();
  const std::vector<std::string_view> names(sample.names().begin(), sample.names().end());
  const std::size_t named = std::ranges::count_if(columns, [&](const Column& column) {
    return find_column(column.name, sample.names()).has_value();
  });
  if (named + slack >= columns.size()) return true;
  if (!std::ranges::all_of(names, &std::string_view::empty) && !numbers_the_columns(names)) {
    return false;
  }
  if (names.size() + slack < columns.size() || names.size() > columns.size() + slack) return false;
  std::size_t hashed = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    hashed += ColumnValues(sample.cells(i), io::DecimalMark::point, {}).is_hexadecimal(8) ? 1 : 0;
  }
  return hashed >= 20;
}

/// Whether a user may wonder why these numbers are not taken for ids.
bool may_be_ids(const ColumnValues& column) {
  const auto is_frequent_and_whole = [](const ColumnValues::Value& value) {
    return value.rows >= kUsualMinCount && value.number == std::floor(value.number);
  };
  return column.values.size() > 100 && 2 * column.rows_with(is_frequent_and_whole) > column.filled;
}

/// What one column is taken for, and what the user is told of it.
struct Verdict {
  /// Returns the kind as the log shows it.
  std::string_view title() const {
    if (guess.kind == Kind::bag && guess.bag.is_history()) return "history";
    if (guess.kind == Kind::token && guess.holds_booleans) return "boolean";
    return guess.kind == Kind::bag && guess.bag.holds_words ? "text" : name_of(guess.kind);
  }

  Guess guess;
  std::string contents{};  // It quotes cells, so it is empty unless a model uses the column.
  std::vector<std::string> sure_marks{};
  std::vector<std::string> missing_numbers{};
  bool is_leak = false;
};

class Proposer {
 public:
  Proposer(const Sample& sample, const ProposalOptions& options)
      : sample_(sample),
        options_(options),
        labels_(find_labels(sample, options.label_columns, options.objectives,
                            options.labels_elsewhere)) {
    for (const FoundLabel& found : labels_)
      classes_.emplace_back(found.label, sample.cells(found.column));
    for (const std::string& given : sample.names()) {
      const std::string name = given.empty() ? positional_name(names_.size()) : given;
      if (std::ranges::count(names_, name) > 0) {
        throw bad_input("{}: the header has column {} twice", sample.origin(), shown(name));
      }
      names_.push_back(name);
    }
    is_ignored_ = select(options.ignored_columns, "ignore", "--ignore-columns");
    is_kept_ = select(options.kept_columns, "keep", "--keep-columns");
    for (const std::string& pair : options.histories) add_history(pair);
  }

  std::string propose(SchemaFile file) const {
    std::vector<Verdict> verdicts(names_.size());
    parallel_for(names_.size(), 4, [&](Range columns) {
      for (std::size_t i = columns.begin; i < columns.end; ++i) verdicts[i] = judge(i);
    });
    std::map<std::string, std::string> notes;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      add(verdicts[i], names_[i], file.schema);
      const std::string& reason = verdicts[i].guess.reason;
      const std::string& contents = verdicts[i].contents;
      notes[names_[i]] =
          fmt::format("{}{}{}", reason, reason.empty() || contents.empty() ? "" : "; ", contents);
    }
    std::vector<std::size_t> targets;
    for (Label& label : file.schema.labels) {
      targets.push_back(*target_at(std::ranges::find(names_, label.name) - names_.begin()));
      const Label& found = labels_[targets.back()].label;
      label = {label.name, found.kind, found.values, found.classes, label.place};
    }
    file.schema.order_targets(targets);
    report(verdicts, notes);
    return file.to_text(notes);
  }

 private:
  /// Returns, for each column, whether a flag's list has it.
  std::vector<bool> select(std::span<const std::string> list, std::string_view verb,
                           std::string_view flag) const {
    std::vector<bool> is_selected(names_.size());
    for (const std::string& wanted : list) {
      const auto place = find_column(wanted, names_);
      if (!place)
        throw bad_input("{}: has no column {} to {}", sample_.origin(), quote(wanted), verb);
      if (target_at(*place)) {
        throw bad_input("{}: column {} is the label; name another with --label-column",
                        sample_.origin(), quote(wanted));
      }
      if (!is_ignored_.empty() && is_ignored_[*place]) {
        throw bad_input("column {} is in both --ignore-columns and {}", quote(wanted), flag);
      }
      is_selected[*place] = true;
    }
    return is_selected;
  }

  /// Returns which target a column is, if it is a label.
  std::optional<std::size_t> target_at(std::size_t column) const {
    const auto found = std::ranges::find(labels_, column, &FoundLabel::column);
    if (found == labels_.end()) return std::nullopt;
    return found - labels_.begin();
  }

  /// Takes one HISTORY=COLUMN of --sequence-column.
  void add_history(const std::string& pair) {
    const std::vector<std::string_view> names = split_at(pair, "=");
    if (names.size() != 2) {
      throw bad_input("--sequence-column takes HISTORY=COLUMN, such as seen_items=item_id, not {}",
                      quote(pair));
    }
    std::array<std::size_t, 2> columns{};
    for (std::size_t i = 0; i < 2; ++i) {
      const std::vector<bool> is_named = select(std::array{std::string(io::trim(names[i]))},
                                                "take for a history", "--sequence-column");
      columns[i] = std::ranges::find(is_named, true) - is_named.begin();
      is_kept_[columns[i]] = true;
    }
    const bool is_new = histories_.emplace(columns[0], columns[1]).second;
    const auto is_chained = [&](const auto& entry) { return histories_.contains(entry.second); };
    if (!is_new || std::ranges::any_of(histories_, is_chained)) {
      throw bad_input(
          "--sequence-column {}: a history belongs to one column, which is no history itself",
          quote(pair));
    }
  }

  /// Returns the guess for a history, or for a column that has one, and otherwise nothing.
  std::optional<Guess> guess_linked(std::size_t column, const ColumnValues& values,
                                    const Guess& own) const {
    if (histories_.contains(column)) {
      return Guess{.kind = Kind::bag,
                   .reason = "by --sequence-column; its last value is the newest",
                   .bag = {.separator = guess_separator(values),
                           .history_of = names_[histories_.at(column)]}};
    }
    if (std::ranges::none_of(histories_, [&](const auto& entry) { return entry.second == column; }))
      return std::nullopt;
    return Guess{.kind = Kind::token, .reason = "it has a history", .holds_codes = own.holds_codes};
  }

  /// Returns how a column gives any of the labels away, or empty text.
  std::string leak_in(const ColumnValues& values) const {
    for (std::size_t i = 0; i < classes_.size(); ++i) {
      const std::string leak = find_leak(values, classes_[i].fine);
      if (leak.empty()) continue;
      return classes_.size() == 1 ? leak
                                  : fmt::format("{} ({})", leak, shown(names_[labels_[i].column]));
    }
    return {};
  }

  /// Combines the column's guess with its name and the user's options.
  Verdict judge(std::size_t column) const {
    if (const auto target = target_at(column))
      return {{Kind::label, labels_[*target].reason}, classes_[*target].description};
    if (is_ignored_[column]) return {{Kind::ignored, "by --ignore-columns"}};
    const bool is_kept = is_kept_[column];
    if (!is_kept && sample_.names()[column].empty() &&
        !sample_.names()[labels_.front().column].empty()) {
      return {{Kind::ignored, "the header has no name for it"}};
    }
    const ColumnProfile profile(sample_.cells(column), io::DecimalMark::point,
                                options_.missing_values);
    const ColumnValues& values = profile.values();
    const bool may_weigh =
        values.rows_with([](const auto& value) { return value.number >= 0; }) == sample_.rows();
    if (!is_kept && may_weigh && is_among(names_[column], kWeightNames)) {
      return {{Kind::weight, "by its name"}, profile.describe({Kind::number})};
    }
    // A column that tells nothing about one label may tell something about another.
    Guess guess = profile.guess(classes_.front().coarse, sample_.is_whole());
    for (std::size_t i = 1; i < classes_.size() && guess.use == Guess::Use::useless; ++i)
      guess = profile.guess(classes_[i].coarse, sample_.is_whole());
    if (const std::optional<Guess> linked = guess_linked(column, values, guess)) {
      guess = *linked;
    } else if (is_kept) {
      guess.reason = "by --keep-columns";
    } else if (options_.has_rows_elsewhere && guess.use == Guess::Use::useless &&
               values.values.size() <= 1) {
      guess.reason = "it may vary at other sites";
    } else if (guess.use != Guess::Use::feature) {
      return {{guess.use == Guess::Use::id ? Kind::id : Kind::ignored, guess.reason}};
    } else if (const std::string leak = leak_in(values); !leak.empty()) {
      return {.guess = {Kind::ignored, leak}, .is_leak = true};
    } else if (may_weigh && normalized_name(names_[column]) == "weight") {
      guess.reason = R"(a feature; kind = "weight" would weigh the rows by it)";
    }
    if (guess.reason.empty() && guess.kind == Kind::number && !options_.encoding &&
        may_be_ids(values)) {
      guess.reason = "frequent values also get tokens";
    }
    Verdict verdict{guess, profile.describe(guess)};
    for (const std::string_view mark : values.marks) {
      const auto is_value = [&](const FoundLabel& found) {
        return found.label.parse(mark).has_value();
      };
      const bool is_sure =
          std::ranges::count(kSureMarks, mark) > 0 && std::ranges::none_of(labels_, is_value);
      if (is_sure && guess.kind == Kind::token) verdict.sure_marks.emplace_back(mark);
    }
    if (guess.kind != Kind::token) verdict.missing_numbers = profile.missing_words();
    return verdict;
  }

  /// Appends the column to the schema. That has one id and one weight, so later ones are ignored.
  static void add(Verdict& verdict, const std::string& name, Schema& schema) {
    Guess& guess = verdict.guess;
    if (!is_feature(guess.kind) && guess.kind != Kind::label &&
        std::ranges::count(schema.order, guess.kind) > 0) {
      if (guess.kind == Kind::weight) guess.reason = "an earlier column is the weight";
      guess.kind = Kind::ignored;
      verdict.contents.clear();
    }
    schema.add(guess.kind, name);
    guess.bag.name = guess.time.name = guess.vector.name = name;
    if (guess.kind == Kind::bag) schema.bags.back() = guess.bag;
    if (guess.kind == Kind::time) schema.times.back() = guess.time;
    if (guess.kind == Kind::vector) schema.vectors.back() = guess.vector;
    if (guess.holds_codes) schema.codes.push_back(schema.tokens.size() - 1);
    if (guess.holds_booleans) schema.booleans.push_back(schema.tokens.size() - 1);
    schema.add_missing_values(verdict.sure_marks);
    schema.add_missing_numbers(verdict.missing_numbers);
  }

  void report(std::span<const Verdict> verdicts,
              const std::map<std::string, std::string>& notes) const {
    std::size_t width = std::string_view("column").size();
    for (const std::string& name : names_) width = std::max(width, shown(name).size());
    width = std::min<std::size_t>(width, 32);
    log::info("proposing a schema from {}{} of {}:", sample_.is_whole() ? "the " : "a sample of ",
              count_of(sample_.rows(), "row"), sample_.origin());
    log::info("  {:<{}}  {:<12}  {}", "column", width, "taken for", "why, and what it holds");
    for (std::size_t i = 0; i < names_.size(); ++i) {
      log::info("  {:<{}}  {:<12}  {}", shown(names_[i]), width, verdicts[i].title(),
                notes.at(names_[i]));
    }
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (!verdicts[i].is_leak) continue;
      log::warning(
          "column {0} leaks the label, so it is left out: {1}. If it is known at the time of a "
          "prediction, keep it with --keep-columns {0}",
          shown(names_[i]), verdicts[i].guess.reason);
    }
  }

  const Sample& sample_;
  const ProposalOptions& options_;
  // These two are in the order of the targets.
  std::vector<FoundLabel> labels_;
  std::vector<LabelClasses> classes_;
  std::map<std::size_t, std::size_t> histories_;  // For each history, the column that it is of.
  std::vector<std::string> names_;
  std::vector<bool> is_ignored_;
  std::vector<bool> is_kept_;
};

}  // namespace

std::string propose_schema(std::span<const InputFile> files, const ProposalOptions& options) {
  const auto start_with = [&](Schema schema, NumberEncoding::Rule usual) {
    schema.add_missing_values(options.missing_values);
    return SchemaFile{
        std::move(schema),
        {.encoding = options.encoding.value_or(usual), .min_count = options.min_count}};
  };
  SchemaFile criteo = start_with(Schema::criteo(), NumberEncoding::Rule::log1p);
  if (options.min_count == 0) criteo.defaults.min_count = kUsualMinCount;
  const bool may_be_criteo = options.label_columns.empty() && options.histories.empty();
  if (!may_be_criteo || !reads_as_criteo(files, criteo.schema, options)) {
    const Sample sample(files);
    if (!may_be_criteo || !resembles_criteo(sample)) {
      return Proposer(sample, options)
          .propose(start_with({.dialect = sample.dialect()}, FitRules().encoding));
    }
  }
  log::info("treating {} as a log with Criteo's columns; pass --label-column if it is not one",
            files.front().name);
  return criteo.to_text({});
}

}  // namespace rondo::table
