#include "ctr/data/synthetic.hpp"

#include <array>
#include <cmath>
#include <limits>

#include <fmt/compile.h>

#include "core/random.hpp"
#include "table/row_writer.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kNumbers = 13;
constexpr std::array<std::size_t, 26> kFieldSizes{
    1460, 583,   10131227, 2202608, 305,  24,   12517, 633,     3,  93145, 5683,   8351593, 3194,
    27,   14992, 5461306,  10,      5652, 2173, 4,     7046547, 18, 15,    286181, 105,     142572};

/// Draws a rank from 1 to `size` from a Zipf distribution with exponent 1.12, by inverting its CDF.
std::uint64_t zipf_rank(double uniform, std::size_t size) {
  constexpr double tail = 0.12;
  const double beyond_last = std::pow(static_cast<double>(size + 1), -tail);
  return static_cast<std::uint64_t>(std::pow(std::lerp(1.0, beyond_last, uniform), -1 / tail));
}

/// Fills in log-normal counts, a fifth of them missing. Returns their part of the logit.
double draw_numbers(const Random& random, table::Row& row) {
  std::array<float, kNumbers> normal{};
  random.fork(0).fill_normal(normal, 1);
  double logit = 0;
  for (std::size_t i = 0; i < kNumbers; ++i) {
    logit += (i % 2 == 0 ? 0.15 : -0.15) * normal[i];
    row.numbers[i] = random.fork(1).uniform(i) < 0.2F ? std::numeric_limits<double>::quiet_NaN()
                                                      : std::floor(std::exp(1.5 + 1.2 * normal[i]));
  }
  return logit;
}

using Spellings = std::array<std::array<char, 8>, kFieldSizes.size()>;

/// Fills in tokens, a twentieth of them missing. Each has an effect, and two pairs of fields
/// interact.
double draw_tokens(const Random& random, std::size_t max_tokens, Spellings& spellings,
                   table::Row& row) {
  std::array<double, kFieldSizes.size()> effects{};
  double logit = 0;
  for (std::size_t field = 0; field < kFieldSizes.size(); ++field) {
    const std::size_t size =
        max_tokens == 0 ? kFieldSizes[field] : std::min(kFieldSizes[field], max_tokens);
    const Random token = Random(field).fork(zipf_rank(random.fork(2).uniform(field), size));
    effects[field] = 2 * token.uniform(0) - 1;
    logit += 0.3 * effects[field];
    auto& spelling = spellings[field];
    fmt::format_to(spelling.data(), FMT_COMPILE("{:08x}"), token.bits(1) >> 32U);
    const bool is_missing = random.fork(3).uniform(field) < 0.05F;
    row.tokens[field] = {spelling.data(), is_missing ? 0 : spelling.size()};
  }
  return logit + effects[5] * effects[13] + effects[16] * effects[21];
}

}  // namespace

std::string SyntheticLog::text(Range rows) const {
  table::Row row;
  row.numbers.resize(kNumbers);
  row.tokens.resize(kFieldSizes.size());
  Spellings spellings{};
  const Random stream = Random(seed).fork("synthetic log");
  const table::RowWriter writer(table::Schema::criteo(), !omits_labels);
  std::string lines;
  for (std::size_t number = rows.begin; number < rows.end; ++number) {
    const Random random = stream.fork(number);
    const double logit =
        -1.4 + draw_numbers(random, row) + draw_tokens(random, max_tokens, spellings, row);
    row.labels = {random.fork(4).uniform(0) < 1 / (1 + std::exp(-logit)) ? 1.0F : 0.0F};
    writer.append(lines, row);
  }
  return lines;
}

}  // namespace rondo::ctr
