#include "core/random.hpp"

#include <cmath>
#include <numbers>

#include "core/hash.hpp"

namespace rondo {

Random Random::fork(std::string_view name) const { return fork(hash_text(name)); }

void Random::fill_normal(std::span<float> values, float deviation) const {
  // The Box-Muller transform turns two uniform draws into two normal ones.
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const float radius = deviation * std::sqrt(-2 * std::log(1 - uniform(i)));
    const float angle = 2 * std::numbers::pi_v<float> * uniform(i + 1);
    const float first = radius * std::cos(angle);
    const float second = radius * std::sin(angle);
    values[i] = first;
    if (i + 1 < values.size()) values[i + 1] = second;
  }
}

void Random::fill_permutation(std::span<std::uint32_t> order) const {
  // This is the "inside-out" Fisher-Yates shuffle, which needs no initialised array.
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::size_t j = below(i, i + 1);
    if (j != i) order[i] = order[j];
    order[j] = static_cast<std::uint32_t>(i);
  }
}

}  // namespace rondo
