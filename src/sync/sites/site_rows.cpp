#include "sync/sites/site_rows.hpp"

#include <cmath>

namespace rondo::sync {

void SiteRows::count(const store::OwnRows& gradients) {
  for (const std::uint32_t slot : gradients.slots) ++uses_[slot];
}

SparseUpdate SiteRows::votes() const {
  SparseUpdate votes{part_};
  for (const auto& [slot, uses] : uses_) {
    if (2 * uses >= kCountedBatches) votes.ids.push_back(table_.id_in(slot));
  }
  votes.values.assign(votes.ids.size(), 1);
  return votes;
}

std::vector<std::uint32_t> SiteRows::choose(const SparseUpdate& sum, float of_all_sites) {
  std::vector<std::uint32_t> slots;
  const std::vector<float> zeros(table_.shape().width);
  for (std::size_t i = 0; i < sum.rows(); ++i) {
    if (!table_.owns(sum.id(i)) || sum.values[i] >= of_all_sites) continue;
    const std::uint32_t slot = table_.slot_of(sum.id(i));
    if (uses_[slot] < kCountedBatches) continue;
    const float* const row = table_.own_weights().row(slot);
    chosen_[slot] = {{row, row + zeros.size()}, zeros, zeros};
    slots.push_back(slot);
  }
  return slots;
}

void SiteRows::train(const store::OwnRows& gradients, std::size_t batch, float learning_rate) {
  // The rows must get far in few steps, and then settle, so the rate starts high and falls to zero.
  constexpr float first_rate_factor = 20;
  constexpr float first_decay = 0.5F;
  constexpr float second_decay = 0.99F;
  const auto steps = static_cast<float>(batch + 1);
  const float rate =
      learning_rate * first_rate_factor * (1 - static_cast<float>(batch) / kTrainedBatches) *
      std::sqrt(1 - std::pow(second_decay, steps)) / (1 - std::pow(first_decay, steps));
  for (std::size_t i = 0; i < gradients.slots.size(); ++i) {
    const auto found = chosen_.find(gradients.slots[i]);
    if (found == chosen_.end()) continue;
    auto& [start, first, second] = found->second;
    for (std::size_t j = 0; j < start.size(); ++j) {
      const float gradient = gradients.values(i, j);
      first[j] = first_decay * first[j] + (1 - first_decay) * gradient;
      second[j] = second_decay * second[j] + (1 - second_decay) * gradient * gradient;
      table_.own_weights()(found->first, j) -= rate * first[j] / (std::sqrt(second[j]) + 1e-12F);
    }
  }
}

SparseUpdate SiteRows::take_changes() {
  SparseUpdate changes{part_, table_.shape().width};
  for (const auto& [slot, row] : chosen_) {
    changes.ids.push_back(table_.id_in(slot));
    float* const weights = table_.own_weights().row(slot);
    for (std::size_t j = 0; j < changes.width; ++j)
      changes.values.push_back(std::exchange(weights[j], row.start[j]) - row.start[j]);
  }
  return changes;
}

}  // namespace rondo::sync
