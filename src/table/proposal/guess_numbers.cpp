// Tells whole numbers that are quantities from those that are ids. Neighbouring values of a
// quantity are alike in their labels and in their frequency, and neighbouring ids are no more alike
// than distant ones. Where the rows show neither, the column stays numeric.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "table/cells/amounts.hpp"
#include "table/proposal/guesses.hpp"
#include "table/proposal/label_rates.hpp"

namespace rondo::table {
namespace {

/// A double holds every whole number of this many digits exactly.
constexpr std::size_t kExactDigits = 15;
/// Fewer values than this have too few neighbours to compare.
constexpr std::size_t kEnoughValues = 12;
/// Ids differ from their neighbours by about as much as from distant values.
constexpr double kLeastIdContrast = 0.7;
/// This is the contrast of two frequencies of which one is nearly twice the other.
constexpr double kJagged = 0.09;

/// A weighted mean of the differences between pairs of values.
struct Contrast {
  void add(double difference, double weight, double variance_by_chance) {
    sum += weight * difference;
    weights += weight;
    squares += std::pow(weight * difference, 2);
    variance += weight * weight * variance_by_chance;
  }
  double mean() const { return sum / weights; }
  /// The second test keeps a single odd value from deciding.
  bool is_significant() const {
    return sum > 5 * std::sqrt(variance) && sum > 2 * std::sqrt(squares);
  }

  double sum = 0;
  double weights = 0;
  double squares = 0;
  double variance = 0;
};

/// The contrast between neighbouring values, and that between distant ones.
struct Contrasts {
  bool are_rough(double least_ratio) const {
    return near.is_significant() && near.mean() > least_ratio * far.mean();
  }

  Contrast near;
  Contrast far;
};

template <class Compare>
Contrasts near_and_far(std::size_t count, const Compare& compare) {
  Contrast near;
  Contrast far;
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) compare(near, i - 1, i);
    for (const std::size_t parts : {2U, 3U, 4U}) compare(far, i, (i + count / parts) % count);
  }
  return {near, far};
}

class WholeNumbers {
 public:
  WholeNumbers(const ColumnValues& column, RowClasses classes)
      : column_(column), rates_(rates_by_value(column, classes)), total_(total_of(rates_)) {
    for (const ColumnValues::Value& value : column.values) {
      if (!std::isnan(value.number)) numbers_.push_back(value.number);
    }
  }

  /// Returns why the column names its rows, or empty text if it does not.
  std::string_view why_row_id(bool is_whole) const {
    if (!names_rows(column_, is_whole)) return {};
    if (column_.follows_rows()) return "it counts the rows";
    // Numbers that are drawn independently repeat, the more often the closer they lie.
    double expected_repeats = 0;
    for (std::size_t i = 1; i < numbers_.size(); ++i) {
      expected_repeats += 0.5 / std::max(numbers_[i] - numbers_[i - 1], 1.0);
    }
    const auto repeats = static_cast<double>(column_.filled - column_.values.size());
    if (expected_repeats >= 10 && 10 * repeats < expected_repeats)
      return "no two rows share a value";
    const bool looks_drawn = numbers_.size() >= 200 && at(0.5) >= 1e6 && at(1) < 2.5 * at(0.5);
    if (!looks_drawn || total_.rows == 0) return {};
    if (differ_from(merge_neighbours(rates_, 8), total_.share())) return {};
    return "hardly any rows share a value, and its size tells nothing";
  }

  bool are_few_codes() const {
    const bool is_one_length = at(0) >= 1000 && int(std::log10(at(0))) == int(std::log10(at(1)));
    const bool are_years = at(0) >= 1800 && at(1) <= 2100;
    const auto is_round = [](double x) { return std::fmod(x, 50) == 0; };
    return numbers_.size() < kEnoughValues && kEnoughRows * numbers_.size() <= column_.filled &&
           is_one_length && !are_years && !std::ranges::all_of(numbers_, is_round);
  }

  /// Whether neighbouring values are as unlike as ids are.
  bool lack_order() const {
    if (numbers_.size() < kEnoughValues || run_through_zero()) return false;
    const Contrasts frequencies = frequency_contrasts();
    const Contrasts labels = label_contrasts();
    // Counts and ages are small. They are often rounded, and else have a smooth histogram.
    if (at(0.9) <= 100) {
      const bool is_smooth = frequencies.far.is_significant() &&
                             frequencies.near.mean() < 0.3 * frequencies.far.mean();
      return !is_smooth && !are_round() && labels.are_rough(kLeastIdContrast);
    }
    const bool has_trend = labels_have_trend();
    const bool has_long_tail = at(0.99) - at(0.9) > 0.6 * (at(0.9) - at(0.5));
    const bool is_jagged = frequencies.near.is_significant() && frequencies.near.mean() > kJagged;
    // Amounts that thin out smoothly may leave no gaps where they are small.
    if (has_long_tail && has_trend && !is_jagged) return false;
    if (fill_range(0.1, 0.9)) {
      // Ids that were given out in turn have no gaps. The early ones may be more popular or better
      // liked, so among such numbers less is asked.
      const bool are_unlike =
          (is_jagged && !has_trend) || (numbers_.size() > 1000 && labels.are_rough(0.3));
      if (are_unlike && !are_round()) return true;
    } else {
      // A quantity that belongs to a user, such as an income, differs from its neighbours as the
      // users do. What tells it from an id is a trend, or that its large values thin out.
      const bool thin_out = has_long_tail && !fill_range(0, 0.1);
      if (has_trend || thin_out) return false;
    }
    return labels.are_rough(kLeastIdContrast) ||
           (frequencies.are_rough(kLeastIdContrast) && !has_trend && !are_round());
  }

  /// Whether the numbers count something that the log is sorted by, such as sessions.
  bool are_serial() const {
    const bool are_many = numbers_.size() > 100 || 2 * numbers_.size() > column_.filled;
    return are_many && column_.follows_rows() && !labels_have_trend();
  }

  bool are_signed_hashes() const { return at(0.25) < -1e8 && at(0.75) > 1e8 && !are_round(); }

 private:
  /// Returns a quantile of the distinct numbers.
  double at(double share) const {
    return numbers_[static_cast<std::size_t>(share * static_cast<double>(numbers_.size() - 1))];
  }
  /// Whether many values lie on each side of zero, as a balance's do. Ids have at most a few
  /// negative markers, unless they are signed hashes.
  bool run_through_zero() const {
    return numbers_[kEnoughValues - 1] < 0 && numbers_[numbers_.size() - kEnoughValues] > 0;
  }
  /// Whether at least half of the whole numbers between two quantiles occur.
  bool fill_range(double from, double to) const {
    return at(to) - at(from) < 2 * (to - from) * static_cast<double>(numbers_.size());
  }
  /// Whether some last digits are favoured, as where people choose or round the amounts.
  bool are_round() const {
    std::array<double, 10> by_digit{};
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      // The root keeps one very frequent value from deciding.
      by_digit[static_cast<std::size_t>(std::fmod(std::abs(numbers_[i]), 10))] +=
          std::sqrt(static_cast<double>(column_.values[i].rows));
    }
    const double favoured = by_digit[0] + std::max(by_digit[5], by_digit[9]);
    return favoured / std::reduce(by_digit.begin(), by_digit.end()) >
           0.28 + 0.8 / std::sqrt(static_cast<double>(numbers_.size()));
  }

  Contrasts frequency_contrasts() const {
    return near_and_far(numbers_.size(), [&](Contrast& contrast, std::size_t i, std::size_t j) {
      const auto a = static_cast<double>(column_.values[i].rows);
      const auto b = static_cast<double>(column_.values[j].rows);
      // This estimates the squared relative difference, without what Poisson noise adds to it.
      contrast.add(((a - b) * (a - b) - (a + b)) / ((a + b) * (a + b)), std::min(a + b, 20.0),
                   2 / ((a + b) * (a + b)));
    });
  }

  Contrasts label_contrasts() const {
    std::vector<Rate> rates = rates_;
    std::erase_if(rates, [](const Rate& rate) { return rate.rows < 2; });
    if (rates.size() < kEnoughValues) return {};
    const double variance = total_.share() * (1 - total_.share());
    const auto noise = [](const Rate& rate) {
      return rate.share() * (1 - rate.share()) / (rate.rows - 1);
    };
    return near_and_far(rates.size(), [&](Contrast& contrast, std::size_t i, std::size_t j) {
      const Rate& a = rates[i];
      const Rate& b = rates[j];
      // This estimates the squared difference of the true rates, without the binomial noise.
      const double difference = std::pow(a.share() - b.share(), 2) - noise(a) - noise(b);
      const double spread = 1 / a.rows + 1 / b.rows;
      contrast.add(difference, 1 / (spread + 0.05), 3 * std::pow(variance * spread, 2));
    });
  }

  /// Whether the label's rate rises or falls with the number. The values, not the rows, count as
  /// the independent observations.
  bool labels_have_trend() const {
    const auto weight_of = [](const Rate& rate) { return std::min(rate.rows, 5.0); };
    double weights = 0;
    double mean_place = 0;
    double mean_share = 0;
    for (std::size_t i = 0; i < rates_.size(); ++i) {
      if (rates_[i].rows == 0) continue;
      weights += weight_of(rates_[i]);
      mean_place += weight_of(rates_[i]) * static_cast<double>(i);
      mean_share += weight_of(rates_[i]) * rates_[i].share();
    }
    double sum = 0;
    double squares = 0;
    for (std::size_t i = 0; i < rates_.size(); ++i) {
      if (rates_[i].rows == 0) continue;
      const double term = weight_of(rates_[i]) * (static_cast<double>(i) - mean_place / weights) *
                          (rates_[i].share() - mean_share / weights);
      sum += term;
      squares += term * term;
    }
    return std::abs(sum) > 3.3 * std::sqrt(squares);
  }

  const ColumnValues& column_;
  std::vector<Rate> rates_;
  Rate total_;
  std::vector<double> numbers_;  // The distinct numbers, in ascending order.
};

bool has_code_digits(const ColumnValues::Value& value) {
  const std::string_view digits = value.text.substr(value.text.starts_with('-') ? 1 : 0);
  return digits.size() > 1 && digits.find_first_not_of("0123456789") == std::string_view::npos &&
         (digits.size() > kExactDigits || digits.front() == '0');
}

}  // namespace

bool names_rows(const ColumnValues& column, bool is_whole) {
  // In a sample of a long log, even users who come back often are seldom met twice.
  const std::size_t repeats = column.filled - column.values.size();
  return column.filled >= kEnoughRows && 100 * column.filled >= 99 * column.rows.size() &&
         repeats <= (is_whole ? column.filled / 50 : 0);
}

Guess guess_numbers(const ColumnValues& column, RowClasses classes, bool is_whole) {
  const auto is_amount = [](const ColumnValues::Value& value) {
    return parse_amount(value.text, io::DecimalMark::point).has_value();
  };
  if (column.rows_with(is_amount) > 0) return {Kind::number};
  if (std::optional<Guess> time = guess_numbered_times(column, classes)) return *time;
  const auto is_whole_number = [](const ColumnValues::Value& value) {
    return value.number == std::floor(value.number) || has_code_digits(value);
  };
  const auto is_fraction = [&](const ColumnValues::Value& value) {
    return !std::isnan(value.number) && !is_whole_number(value);
  };
  if (column.rows_with(is_fraction) > 0 ||
      !column.are_nearly_all(column.rows_with(is_whole_number))) {
    return {Kind::number};
  }
  const auto codes = [](std::string_view why) {
    return Guess{.kind = Kind::token,
                 .reason = "ids or codes, since " + std::string(why),
                 .holds_codes = true};
  };
  const WholeNumbers numbers(column, classes);
  if (column.rows_with(has_code_digits) > 0 || numbers.are_signed_hashes()) {
    if (!names_rows(column, is_whole)) return codes("no amount has such digits");
    return {Kind::token, "no two rows share a value", Guess::Use::id, /*holds_codes=*/true};
  }
  if (const std::string_view why = numbers.why_row_id(is_whole); !why.empty()) {
    return {Kind::number, std::string(why), Guess::Use::id};
  }
  if (numbers.are_few_codes()) return codes("they are few and of one length");
  if (numbers.lack_order()) return codes("their order means nothing");
  if (!numbers.are_serial()) return {Kind::number};
  if (2 * column.values.size() <= column.filled) return codes("they rise with the rows");
  return {Kind::number, "it rises with the rows, as a counter does", Guess::Use::useless};
}

}  // namespace rondo::table
