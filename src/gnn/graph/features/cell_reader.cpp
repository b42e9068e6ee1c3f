#include "gnn/graph/features/cell_reader.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "core/hash.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "table/cells/tokens.hpp"

namespace rondo::gnn {
namespace {

void require_no(std::string_view problem, std::string_view cell) {
  if (!problem.empty())
    throw BadCell(ExitCode::bad_input, fmt::format("{} {}", quote(cell), problem));
}

}  // namespace

std::span<const double> CellReader::numbers(const Encoding& encoding, const Cell& cell) {
  if (encoding.kind == FeatureKind::numbers && cell.text.empty() &&
      cell.numbers.size() == encoding.size) {
    numbers_.assign(cell.numbers.begin(), cell.numbers.end());
    return numbers_;
  }
  numbers_.assign(encoding.size, std::numeric_limits<double>::quiet_NaN());
  const std::string_view text = cell.spelled(spelling_);
  const bool is_gap =
      text.empty() || io::looks_missing(text) || std::ranges::count(encoding.gap_words, text) > 0;
  if (!is_gap) parse_numbers(encoding, text);
  return numbers_;
}

void CellReader::parse_numbers(const Encoding& encoding, std::string_view text) {
  if (encoding.size == 1) {
    const bool is_time = encoding.kind == FeatureKind::time;
    const io::Number number =
        is_time ? table::parse_time(text, encoding.time_format) : io::parse_number(text);
    const std::optional<bool> flag = is_time ? std::nullopt : table::parse_boolean(text);
    if (encoding.is_flag && !flag && !number.problem.empty()) return;
    if (!flag) require_no(number.problem, text);
    numbers_.front() = flag ? double(*flag) : number.value;
    return;
  }
  require_no(splitter_.parse_vector(text, vector_), text);
  if (!vector_.empty() && vector_.size() != encoding.size)
    require_no(fmt::format("has {}, not {}", count_of(vector_.size(), "value"), encoding.size),
               text);
  std::ranges::copy(vector_, numbers_.begin());
}

std::span<const std::string_view> CellReader::tokens(const Encoding& encoding, const Cell& cell) {
  token_ = cell.spelled(spelling_);
  if (encoding.kind == FeatureKind::category) return {&token_, 1};
  if (token_.empty()) return {};
  if (encoding.kind == FeatureKind::words) {
    splitter_.split_words(token_);
  } else {
    require_no(splitter_.split(token_, encoding.separator), token_);
  }
  return splitter_.items();
}

std::uint64_t CellReader::digest(const Encoding& encoding, const Cell& cell) {
  if (encoding.has_tokens()) {
    // A list is represented by one item, which is drawn so that the items' order does not matter.
    std::uint64_t sum = 0;
    std::vector<std::uint64_t> hashes;
    for (const std::string_view token : tokens(encoding, cell)) {
      if (!token.empty()) sum += hashes.emplace_back(hash_text(token));
    }
    if (hashes.empty()) return 0;
    return std::ranges::min(hashes, {}, [&](std::uint64_t hash) { return Random(sum).bits(hash); });
  }
  const std::span<const double> values = numbers(encoding, cell);
  if (encoding.size == 1) return std::bit_cast<std::uint64_t>(values.front());
  vector_.clear();
  for (const double x : values) vector_.push_back(static_cast<float>(x));
  if (std::ranges::all_of(vector_, [](float x) { return std::isnan(x); })) vector_.clear();
  return std::bit_cast<std::uint64_t>(table::vector_summary(vector_));
}

table::ColumnStatistics summarize(const Encoding& encoding,
                                  std::span<const std::uint64_t> digests) {
  using table::ColumnStatistics;
  if (encoding.has_tokens()) {
    ColumnStatistics statistics = ColumnStatistics::of_tokens(digests);
    std::unordered_set<std::uint64_t> known{0};
    for (const std::string& token : encoding.tokens) known.insert(hash_text(token));
    const auto unknown =
        std::ranges::count_if(digests, [&](std::uint64_t hash) { return !known.contains(hash); });
    statistics.unknown_share = double(unknown) / double(std::max<std::size_t>(digests.size(), 1));
    return statistics;
  }
  std::vector<double> values;
  for (const std::uint64_t bits : digests) values.push_back(std::bit_cast<double>(bits));
  if (encoding.kind == FeatureKind::time) return ColumnStatistics::of_times(values);
  return encoding.size == 1 ? ColumnStatistics::of_numbers(values)
                            : ColumnStatistics::of_vectors(values);
}

bool is_sampled(NodeId node, std::size_t wanted, std::size_t total) {
  static const Random draws = Random(0).fork("feature sample");
  return draws.below(node, total) < wanted;
}

}  // namespace rondo::gnn
