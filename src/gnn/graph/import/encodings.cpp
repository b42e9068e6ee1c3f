#include "gnn/graph/import/encodings.hpp"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/encoding_fit.hpp"
#include "table/proposal/column_profile.hpp"
#include "table/proposal/leaks.hpp"

namespace rondo::gnn {
namespace {

// A sample is limited in its rows, and for wide or wordy tables in its numbers and its text.
constexpr std::size_t kSampleRows = 50'000;
constexpr std::size_t kFewestSampleRows = 64;
constexpr std::size_t kSampleNumbers = std::size_t{1} << 20U;
constexpr std::size_t kSampleBytes = std::size_t{8} << 20U;
/// Of a multi-label type, this many labels are checked for leaks.
constexpr std::size_t kCheckedLabels = 32;
/// In a table up to this size, a column may be unique by chance that a model knows to recur.
constexpr std::size_t kSmallTable = 10'000;

bool is_unique(const table::ColumnValues& cells) {
  return cells.filled > 0 && 10 * cells.values.size() >= 9 * cells.filled;
}

/// Makes these words mean a missing number in the column, and returns a remark on that.
std::string take_for_gaps(const std::vector<std::string>& words, ColumnDraft& column) {
  column.gap_words = words;
  std::erase_if(column.strays, [&](const ColumnDraft::Stray& stray) {
    return std::ranges::count(words, stray.cell) > 0;
  });
  std::string remark;
  for (const std::string& word : words) remark += (remark.empty() ? "; " : " or ") + quote(word);
  return remark.empty() ? remark : remark + " counts as a gap";
}

/// Returns the message for the column's first cell that is no number or vector, if it has one.
std::string first_stray(const ColumnDraft& column) {
  return column.strays.empty() ? "" : column.strays.front().message;
}

class EncodingChooser {
 public:
  EncodingChooser(NodeDraft& nodes, bool has_several_types)
      : nodes_(nodes),
        draft_(nodes.features),
        qualifier_(has_several_types ? nodes.type.name + '=' : ""),
        outcomes_(draft_.columns.size()) {
    const auto is_word = [&](const ColumnDraft& column) { return is_plain(column, true); };
    if (nodes.type.quantity) find_label_quantiles();
    has_bag_ = static_cast<std::size_t>(std::ranges::count_if(draft_.columns, is_word)) > kLeastBag;
  }

  void choose() && {
    const std::vector<double> shares = has_bag_ ? class_shares() : std::vector<double>();
    std::vector<std::size_t> unsettled;
    for (std::size_t i = 0; i < draft_.columns.size(); ++i) {
      ColumnDraft& column = draft_.columns[i];
      if (column.is_vector) {
        choose_for({i});
      } else if (has_bag_ && is_plain(column, true) && !may_copy_a_class(column, shares)) {
        column.column.encoding = {.kind = FeatureKind::numbers, .fills = {0}};
        outcomes_[i] =
            counts_of(column).front().is_binary ? "0 or 1" : "a sparse number, left as it is";
      } else {
        unsettled.push_back(i);
      }
    }
    if (!unsettled.empty()) choose_for(unsettled);
    log_outcomes();
  }

 private:
  /// Returns the counts of each of a column's numbers, or none if some of its cells are text.
  std::vector<NumberCounts::Of> counts_of(const ColumnDraft& column) const {
    std::vector<NumberCounts::Of> counts;
    for (std::size_t j = column.numbers.begin; j < column.numbers.end && column.text_bytes == 0;
         ++j)
      counts.push_back(draft_.counts()[j]);
    return counts;
  }

  /// Whether a column is a single number, without gaps, that needs no scaling.
  bool is_plain(const ColumnDraft& column, bool is_in_bag) const {
    if (column.numbers.size() != 1 || column.text_bytes > 0) return false;
    const NumberCounts::Of counts = draft_.counts()[column.numbers.begin];
    return counts.gaps == 0 && stays_as_it_is(counts, is_in_bag);
  }

  /// Cuts the training nodes' quantities into a few ranges, which stand in for classes.
  void find_label_quantiles() {
    constexpr std::size_t ranges = 8;
    std::vector<double> sorted;
    for (NodeId node = 0; node < draft_.rows(); ++node) {
      if (is_training(node)) sorted.push_back(nodes_.values[node]);
    }
    std::ranges::sort(sorted);
    for (std::size_t i = 1; i < ranges && !sorted.empty(); ++i)
      label_quantiles_.push_back(sorted[i * sorted.size() / ranges]);
  }

  bool is_training(NodeId node) const { return nodes_.split[node] == Split::train; }
  bool has_class(NodeId node, std::size_t c) const {
    return nodes_.flags[node * nodes_.type.classes.size() + c] == 1;
  }

  /// Returns the share of the training nodes that each class has, ascending.
  std::vector<double> class_shares() const {
    std::vector<double> shares(nodes_.type.classes.size());
    const double step = 1 / double(std::max<std::size_t>(nodes_.type.size_of(Split::train), 1));
    for (NodeId node = 0; node < draft_.rows(); ++node) {
      if (!is_training(node) || nodes_.type.quantity) continue;
      if (!nodes_.type.multi_label) shares[nodes_.classes[node]] += step;
      for (std::size_t c = 0; nodes_.type.multi_label && c < shares.size(); ++c)
        shares[c] += has_class(node, c) ? step : 0;
    }
    std::ranges::sort(shares);
    return shares;
  }

  /// A word that occurs in one class only is a fair feature. So among the columns of a bag, only
  /// those that are about as frequent as a class are checked for being a copy of it.
  bool may_copy_a_class(const ColumnDraft& column, const std::vector<double>& shares) const {
    constexpr double tolerance = 1.25;
    const double share = double(counts_of(column).front().non_zeros) / double(draft_.rows());
    const auto next = std::ranges::lower_bound(shares, share / tolerance);
    return share > 0 && next != shares.end() && *next <= share * tolerance;
  }

  /// Draws `sampled_`, with extra training nodes where those are few, and sets their classes.
  void draw_sample(std::span<const std::size_t> columns) {
    const std::size_t rows = draft_.rows();
    std::size_t numbers = 0;
    std::size_t bytes = 1;
    for (const std::size_t i : columns) {
      numbers += draft_.columns[i].numbers.size();
      bytes += draft_.columns[i].text_bytes / rows;
    }
    wanted_ = std::clamp(std::min(kSampleNumbers / numbers, kSampleBytes / bytes),
                         kFewestSampleRows, kSampleRows);
    const std::size_t training = nodes_.type.size_of(Split::train);
    const NodeType& type = nodes_.type;
    sampled_.clear();
    labels_.assign(training == 0      ? 0
                   : type.multi_label ? std::min(type.classes.size(), kCheckedLabels)
                                      : 1,
                   {});
    for (NodeId node = 0; node < rows; ++node) {
      if (!is_sampled(node, wanted_, rows) &&
          !(is_training(node) && is_sampled(node, wanted_ / 2, training)))
        continue;
      sampled_.push_back(node);
      for (std::size_t c = 0; c < labels_.size(); ++c) {
        labels_[c].push_back(is_training(node) ? label_of(node, c) : table::kNoClass);
      }
    }
  }

  std::int32_t label_of(NodeId node, std::size_t c) const {
    if (nodes_.type.multi_label) return has_class(node, c) ? 1 : 0;
    if (!nodes_.type.quantity) return static_cast<std::int32_t>(nodes_.classes[node]);
    return static_cast<std::int32_t>(
        std::ranges::upper_bound(label_quantiles_, double{nodes_.values[node]}) -
        label_quantiles_.begin());
  }

  void choose_for(const std::vector<std::size_t>& columns) {
    draw_sample(columns);
    const std::vector<SampledColumn> samples = draft_.sample(columns, sampled_);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      ColumnDraft& column = draft_.columns[columns[i]];
      try {
        outcomes_[columns[i]] =
            encode(column, {samples[i], sampled_.size(), counts_of(column), has_bag_});
      } catch (const BadCell& error) {
        throw bad_input("{}: {} {}: {}: {}", draft_.origin, nodes_.rows ? "edge" : "node",
                        quote(nodes_.id_of(sampled_[error.row])), column.title, error.what());
      }
      add_statistics(column.column, samples[i]);
    }
  }

  /// Sets a column's encoding, and returns a description of it.
  std::string encode(ColumnDraft& column, const ColumnEvidence& evidence) const {
    const auto is_empty = [](const NumberCounts::Of& counts) { return counts.filled == 0; };
    if (column.text_bytes == 0 && std::ranges::all_of(evidence.counts, is_empty))
      return "left out, since it is empty";
    // An array is all of a type's features, and no flag could name it to keep it.
    if (column.flag_value.empty()) return encode_numbers(column, evidence, column.numbers.size());

    std::vector<std::string> spellings(evidence.rows);
    std::vector<std::string_view> cells(evidence.rows);
    for (std::size_t row = 0; row < cells.size(); ++row)
      cells[row] = evidence.sample[row].spelled(spellings[row]);
    const table::ColumnProfile profile(cells, io::DecimalMark::point, {});
    for (std::size_t c = 0; c < labels_.size() && !column.is_wanted; ++c) {
      const std::string leak = table::find_leak(profile.values(), labels_[c]);
      if (!leak.empty()) return leave_out(column, "it gives the label away: " + leak);
    }
    if (column.is_vector || is_plain(column, has_bag_))
      return encode_numbers(column, evidence, column.numbers.size());
    const table::RowClasses classes = labels_.size() == 1 ? labels_.front() : table::RowClasses();
    const table::Guess guess = profile.guess(classes, evidence.rows == draft_.rows());
    const std::string flaw = column.is_wanted ? "" : why_useless(guess, profile.values());
    if (flaw.empty()) {
      const std::string gaps = take_for_gaps(profile.missing_words(), column);
      return encode_as(guess, column, evidence) + (guess.kind == table::Kind::number ? gaps : "");
    }
    column.column.is_dropped = guess.kind == table::Kind::token &&
                               guess.use == table::Guess::Use::id && draft_.rows() > kSmallTable;
    return leave_out(column, flaw);
  }

  /// Returns why a column is no feature, or empty text if it is one. Unlike a click log, a node
  /// table is often sorted by a number that matters, and may have few labels to judge a column by.
  std::string why_useless(const table::Guess& guess, const table::ColumnValues& cells) const {
    constexpr std::size_t enough_labels = 500;
    if (guess.use == table::Guess::Use::id) return guess.reason;
    const bool is_useless = guess.use == table::Guess::Use::useless;
    if (!guess.bag.holds_words)
      return is_useless && guess.kind != table::Kind::number ? guess.reason : "";
    const auto is_short = [](const auto& value) { return std::ranges::count(value.text, ' ') < 4; };
    if (is_unique(cells) && cells.are_nearly_all(cells.rows_with(is_short)) &&
        (is_useless || labels_.size() != 1))
      return "it holds names, which hardly recur";
    return is_useless && nodes_.type.size_of(Split::train) >= enough_labels ? guess.reason : "";
  }

  std::string encode_as(const table::Guess& guess, ColumnDraft& column,
                        const ColumnEvidence& evidence) const {
    Encoding& encoding = column.column.encoding;
    const bool are_numbers = column.strays.empty();
    // A kept column with some stray cells is a category.
    const auto allows = [&](const std::string& mistake) {
      return mistake.empty() || !column.is_kept;
    };
    if (guess.kind == table::Kind::vector)
      return encode_numbers(column, evidence, guess.vector.length);
    if ((guess.kind == table::Kind::number && allows(first_stray(column))) ||
        (guess.holds_booleans && are_numbers))
      return encode_numbers(column, evidence, 1);
    if (guess.kind == table::Kind::time && allows(column.not_time)) {
      require_no_mistake(column, column.not_time);
      encoding = {.kind = FeatureKind::time, .time_format = guess.time.format};
      return fit_time(evidence, encoding);
    }
    encoding = {.kind = FeatureKind::category, .gap_words = column.gap_words};
    if (guess.kind == table::Kind::bag) {
      encoding = {.kind = guess.bag.holds_words ? FeatureKind::words : FeatureKind::list,
                  .separator = guess.bag.separator};
    }
    const std::string outcome = fit_tokens(evidence, /*takes_rare=*/false, encoding);
    if (std::ranges::count(encoding.tokens, "") < std::ssize(encoding.tokens))
      return guess.holds_codes && are_numbers ? outcome + fit_codes(evidence, encoding) : outcome;
    // Numbers that are too varied to be categories may still have an order.
    if (are_numbers) return encode_numbers(column, evidence, column.numbers.size());
    encoding.tokens.clear();
    return column.is_wanted ? fit_tokens(evidence, /*takes_rare=*/true, encoding)
                            : leave_out(column, "its values hardly recur");
  }

  std::string encode_numbers(ColumnDraft& column, const ColumnEvidence& evidence,
                             std::size_t size) const {
    if (size == column.numbers.size()) require_no_mistake(column, first_stray(column));
    column.column.encoding = {
        .kind = FeatureKind::numbers, .size = size, .gap_words = column.gap_words};
    if (size != evidence.counts.size())
      return fit_numbers({evidence.sample, evidence.rows, {}, has_bag_}, column.column.encoding);
    const NumberCounts::Of& first = evidence.counts.front();
    if (size == 1 && !column.is_vector && !first.is_binary && first.least == first.most &&
        first.gaps == 0) {
      column.column.encoding = {};
      return "left out, since it has one value";
    }
    return fit_numbers(evidence, column.column.encoding);
  }

  std::string leave_out(ColumnDraft& column, std::string_view reason) const {
    column.column.encoding = {};
    return fmt::format("left out, since {}; --keep-columns {}{} keeps it", reason, qualifier_,
                       column.flag_value);
  }

  void require_no_mistake(const ColumnDraft& column, const std::string& mistake) const {
    if (mistake.empty()) return;
    throw bad_input(
        "{}; list it in --missing-values if it means a gap, or pass {}--ignore-columns {}{}",
        mistake, column.is_vector ? "" : "--keep-columns to take the column for categories, or ",
        qualifier_, column.flag_value);
  }

  void add_statistics(FeatureColumn& column, const SampledColumn& sample) const {
    if (column.encoding.kind == FeatureKind::none) return;
    CellReader reader;
    std::vector<std::uint64_t> digests;
    for (std::size_t row = 0; row < sampled_.size(); ++row) {
      if (is_sampled(sampled_[row], std::min(wanted_, kStatisticsRows), draft_.rows()))
        digests.push_back(reader.digest(column.encoding, sample[row]));
    }
    column.statistics = summarize(column.encoding, digests);
  }

  /// Logs one line for all the columns that have the same outcome.
  void log_outcomes() const {
    constexpr std::size_t most_shown = 12;
    std::vector<std::pair<std::string_view, std::vector<std::string>>> groups;
    std::map<std::string_view, std::size_t> places;
    for (std::size_t i = 0; i < outcomes_.size(); ++i) {
      const ColumnDraft& column = draft_.columns[i];
      const auto [place, is_new] = places.emplace(outcomes_[i], groups.size());
      if (is_new) groups.emplace_back(outcomes_[i], std::vector<std::string>());
      groups[place->second].second.push_back(
          column.column.name.empty() ? column.title : quote(column.column.name));
    }
    log::info("{}:", draft_.origin);
    for (auto& [outcome, names] : groups) {
      const std::size_t count = names.size();
      if (count > most_shown && !outcome.starts_with("left out")) {
        names.resize(most_shown / 2);
        names.back() += fmt::format(" and {} more", fmt::group_digits(count - names.size()));
      }
      log::info("  {}: {}", fmt::join(names, ", "), outcome);
    }
  }

  const NodeDraft& nodes_;
  FeatureDraft& draft_;
  std::string qualifier_;  // It precedes a column's name in a flag.
  std::vector<std::string> outcomes_;
  bool has_bag_ = false;
  std::vector<double> label_quantiles_;

  std::size_t wanted_ = 0;  // The expected size of the sample, without its extra training nodes.
  std::vector<NodeId> sampled_;
  // The classes of the sampled training nodes, or for a multi-label type 0 or 1 for each label.
  std::vector<std::vector<std::int32_t>> labels_;
};

}  // namespace

void choose_encodings(NodeDraft& nodes, bool has_several_types) {
  FeatureDraft& draft = nodes.features;
  if (const std::size_t width = draft.counts().width(); draft.columns.empty() && width > 0)
    draft.columns.push_back(
        {.column = {}, .numbers = {0, width}, .title = "the features", .is_vector = true});
  if (draft.columns.empty()) return;
  EncodingChooser(nodes, has_several_types).choose();
  for (const ColumnDraft& column : draft.columns)
    nodes.type.features += column.column.encoding.width();
  if (nodes.type.features > kMaxFeatures)
    throw bad_input("{}: its columns make more than {}", draft.origin,
                    count_of(kMaxFeatures, "feature"));
}

}  // namespace rondo::gnn
