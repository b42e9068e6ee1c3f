// Brings a transform up to date with a later log, for a warm start. Tokens' counts add up over the
// logs, so a token that is rare in each still gets a row in the end. One that stays absent is
// forgotten, so the table follows the tokens that are in use, and does not grow for ever.
#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/text.hpp"
#include "table/transform.hpp"

namespace rondo::table {
namespace {

/// Throws unless the second schema has each column of the first that a model depends on.
void require_columns(const Schema& first, std::string_view whose, const Schema& second) {
  const Columns others = second.columns();
  for (const Column& column : first.columns()) {
    if (column.kind == Kind::id || column.kind == Kind::ignored) continue;
    const auto found = std::ranges::find(others, column.name, &Column::name);
    if (found != others.end() && found->kind == column.kind) continue;
    throw bad_input(
        "column {} is {} in the {} transform, but {} in the other; fit both with the same --schema",
        quote(column.name), name_of(column.kind), whose,
        found == others.end() ? "absent" : name_of(found->kind));
  }
}

/// Returns the older schema, made to read all that either of the two does.
Schema united(Schema schema, const Schema& newer) {
  require_columns(schema, "older", newer);
  require_columns(newer, "newer", schema);
  for (const Label& label : schema.labels) {
    const Label& theirs = *std::ranges::find(newer.labels, label.name, &Label::name);
    if (theirs.kind == label.kind) continue;
    throw bad_input("label {} has the objective {} in the older transform, but {} in the other",
                    quote(label.name), label.objective(), theirs.objective());
  }
  schema.add_missing_values(newer.missing_values);
  schema.add_missing_numbers(newer.missing_numbers);
  // The rows that were written with the newer transform have its spellings.
  schema.unifies_spellings |= newer.unifies_spellings;
  for (const std::size_t theirs : newer.booleans) {
    const std::size_t slot =
        std::ranges::find(schema.tokens, newer.tokens[theirs]) - schema.tokens.begin();
    std::erase(schema.codes, slot);
    if (std::ranges::count(schema.booleans, slot) == 0) schema.booleans.push_back(slot);
  }
  for (Bag& bag : schema.bags) {
    const Bag& theirs = *std::ranges::find(newer.bags, bag.name, &Bag::name);
    if (theirs.separator != bag.separator || theirs.holds_words != bag.holds_words) {
      throw bad_input("the transforms split column {} at different separators", quote(bag.name));
    }
    if (theirs.history_of != bag.history_of) {
      throw bad_input("the transforms disagree on whether column {} is a history, or of what",
                      quote(bag.name));
    }
    bag.max_values = std::max(bag.max_values, theirs.max_values);
    bag.width = std::max(bag.width, theirs.width);
  }
  for (Time& time : schema.times) {
    const TimeFormat theirs = std::ranges::find(newer.times, time.name, &Time::name)->format;
    if (theirs != TimeFormat::automatic) time.format = theirs;
  }
  for (const Vector& vector : schema.vectors) {
    const std::size_t theirs = std::ranges::find(newer.vectors, vector.name, &Vector::name)->length;
    if (theirs == vector.length) continue;
    throw bad_input("column {} has {} in the older transform, but {} in the other",
                    quote(vector.name), count_of(vector.length, "number"), theirs);
  }
  return schema;
}

/// A field with no more tokens than this, such as a country or a month, forgets none.
constexpr std::size_t kTokensNeverForgotten = 100;

std::uint32_t saturating_sum(std::uint32_t first, std::uint32_t second) {
  return first + std::min(second, ~first);
}

void keep_most_frequent(std::vector<TrainingRecord::RareToken>& tokens) {
  using RareToken = TrainingRecord::RareToken;
  if (tokens.size() > TrainingRecord::kMostRareTokens) {
    const auto end = tokens.begin() + TrainingRecord::kMostRareTokens;
    std::ranges::nth_element(tokens, end, {}, [](const RareToken& token) {
      return std::tuple(~token.count, token.idle_runs, token.key);
    });
    tokens.erase(end, tokens.end());
  }
  std::ranges::sort(tokens, {}, &RareToken::key);
}

}  // namespace

struct Transform::Token {
  TokenKey key;
  std::uint32_t count;
  std::uint16_t idle_runs;
  bool has_row;
};

std::optional<std::size_t> Transform::counterpart(std::size_t field, const Transform& other) const {
  const Field& mine = fields_[field];
  const auto theirs = std::ranges::find_if(other.fields_, [&](const Field& one) {
    return one.column.name == mine.column.name && one.column.kind == mine.column.kind &&
           one.part == mine.part;
  });
  if (theirs == other.fields_.end()) return std::nullopt;
  if (const NumberEncoding* const own = mine.buckets_in(encodings_)) {
    const NumberEncoding& others = *theirs->buckets_in(other.encodings_);
    const bool uses_edges = own->rule == NumberEncoding::Rule::quantiles;
    if (own->rule != others.rule || (uses_edges && own->edges != others.edges)) return std::nullopt;
  }
  return theirs - other.fields_.begin();
}

std::size_t Transform::min_count_of(std::size_t field) const {
  return record_.min_counts.empty() ? kUsualMinCount : record_.min_counts[field];
}

SchemaFile Transform::plan() const {
  SchemaFile plan{schema_};
  for (std::size_t i = 0; i < schema_.numbers.size(); ++i)
    plan.own_rules[schema_.numbers[i]].encoding = encodings_.numbers[i].rule;
  for (const Bag& bag : schema_.bags) plan.own_rules[bag.name].has_max_values = true;
  for (std::size_t field = 0; field < record_.min_counts.size(); ++field)
    plan.own_rules[fields_[field].column.name].min_count = record_.min_counts[field];
  return plan;
}

std::vector<Transform::Token> Transform::tokens_of(std::size_t field, TokenKey offset) const {
  std::vector<Token> tokens;
  for (RowId row = first_rows_[field]; const TokenKey key : vocabularies_[field]) {
    ++row;
    const std::size_t count =
        record_.token_counts.empty() ? min_count_of(field) : record_.token_counts[row];
    tokens.push_back({key + offset, static_cast<std::uint32_t>(count),
                      record_.idle_runs.empty() ? std::uint16_t{0} : record_.idle_runs[row], true});
  }
  for (const TrainingRecord::RareToken& rare : record_.rare_tokens) {
    if (rare.field == field)
      tokens.push_back({rare.key + offset, rare.count, rare.idle_runs, false});
  }
  return tokens;
}

std::vector<Transform::Token> Transform::updated_tokens(std::size_t field, const Transform& newer,
                                                        std::size_t theirs,
                                                        std::size_t forget_after) const {
  std::vector<Token> all = tokens_of(field);
  for (Token& token : all) {
    if (token.idle_runs < UINT16_MAX) ++token.idle_runs;
  }
  std::ranges::copy(newer.tokens_of(theirs, (field - theirs) * kFieldStride),
                    std::back_inserter(all));
  std::ranges::sort(all, {}, &Token::key);
  std::vector<Token> merged;
  for (const Token& token : all) {
    if (merged.empty() || merged.back().key != token.key) {
      merged.push_back(token);
      continue;
    }
    Token& same = merged.back();
    same = {token.key, saturating_sum(same.count, token.count),
            std::min(same.idle_runs, token.idle_runs), same.has_row || token.has_row};
  }
  const NumberEncoding* const buckets = fields_[field].buckets_in(encodings_);
  const bool has_pieces = buckets != nullptr && buckets->rule == NumberEncoding::Rule::piecewise;
  const bool keeps_rows =
      vocabularies_[field].size() <= kTokensNeverForgotten || (buckets != nullptr && !has_pieces);
  std::erase_if(merged, [&](const Token& token) {
    // A number that is rare in each log is better told by its size than by a row of its own.
    if (has_pieces && !token.has_row) return true;
    return token.idle_runs >= forget_after && !(token.has_row && keeps_rows);
  });
  for (Token& token : merged) token.has_row |= token.count >= newer.min_count_of(theirs);
  return merged;
}

Transform Transform::extended_by(const Transform& newer, std::size_t forget_after) const {
  Schema schema = united(schema_, newer.schema_);
  if (is_hashing()) return hashing(std::move(schema), encodings_.numbers, table_rows_);

  std::vector<std::vector<TokenKey>> vocabularies(fields_.size());
  TrainingRecord record{
      .statistics = (newer.record_.statistics.empty() ? record_ : newer.record_).statistics};
  const auto rare_count = [](const Transform& transform, std::size_t field) {
    const std::vector<std::uint32_t>& counts = transform.record_.token_counts;
    return counts.empty() ? 0 : counts[transform.first_rows_[field]];
  };
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const std::optional<std::size_t> theirs =
        newer.is_hashing() ? std::nullopt : counterpart(field, newer);
    record.min_counts.push_back(theirs ? newer.min_count_of(*theirs) : min_count_of(field));
    record.token_counts.push_back(
        saturating_sum(rare_count(*this, field), theirs ? rare_count(newer, *theirs) : 0));
    record.idle_runs.push_back(0);
    for (const Token& token :
         theirs ? updated_tokens(field, newer, *theirs, forget_after) : tokens_of(field)) {
      if (!token.has_row) {
        record.rare_tokens.push_back(
            {token.key, token.count, static_cast<std::uint16_t>(field), token.idle_runs});
        continue;
      }
      vocabularies[field].push_back(token.key);
      record.token_counts.push_back(token.count);
      record.idle_runs.push_back(token.idle_runs);
    }
  }
  keep_most_frequent(record.rare_tokens);
  Transform extended = with_vocabularies(std::move(schema), encodings_, std::move(vocabularies));
  extended.record_ = std::move(record);
  return extended;
}

RowOrigins Transform::rows_in(const Transform& older) const {
  RowOrigins origins{std::vector<RowId>(table_rows_), std::vector<bool>(table_rows_)};
  if (is_hashing() || older.is_hashing()) {
    if (is_hashing() != older.is_hashing() || table_rows_ != older.table_rows_ ||
        fields_ != older.fields_)
      throw bad_input("a hashed embedding table can be reused only with the same size and fields");
    std::iota(origins.rows.begin(), origins.rows.end(), 0);
    return origins;
  }
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const std::optional<std::size_t> theirs = counterpart(field, older);
    if (!theirs) {
      throw bad_input("the older transform lacks column {}, or encodes it in another way",
                      quote(fields_[field].column.name));
    }
    RowId row = first_rows_[field];
    origins.rows[row] = older.rare_row(*theirs);
    for (const TokenKey key : vocabularies_[field]) {
      origins.rows[++row] = older.row_of(*theirs, key + (*theirs - field) * kFieldStride);
      origins.is_new[row] = origins.rows[row] == older.rare_row(*theirs);
    }
  }
  return origins;
}

}  // namespace rondo::table
