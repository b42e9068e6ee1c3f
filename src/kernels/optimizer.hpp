// Plain SGD, Adam (Kingma and Ba, 2015) with β = (0.9, 0.999) and ε = 1e-8, and Adagrad (Duchi,
// Hazan and Singer, 2011) with ε = 1e-10. State is fp32.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

enum class Optimizer { adam, sgd, adagrad };

std::string_view name_of(Optimizer optimizer);

/// The values that it keeps beside each weight, by the names that checkpoints give them.
std::span<const std::string_view> state_names(Optimizer optimizer);

struct Update {
  Optimizer optimizer = Optimizer::adam;
  float learning_rate = 0;
  std::uint64_t number = 1;  ///< 1 for a run's first update.
  float weight_decay = 0;    ///< So much of each weight is added to its gradient.
  float gradient_scale = 1;  ///< It comes before the decay.
};

/// Updates dense weights as `torch.optim.Adam` does. `state` has a row for each of `state_names`.
/// `rounded`, unless empty, receives the new weights in bf16.
void update_dense(const Update& update, std::span<float> weights, std::span<const float> gradients,
                  MatrixView<float> state, std::span<BFloat16> rounded);

/// Updates only the distinct `rows` of a table, as `torch.optim.SparseAdam` does: the moments of
/// other rows do not decay. A row of `slots` holds the weights, then each state vector.
void update_rows(const Update& update, MatrixView<float> slots, std::span<const std::uint32_t> rows,
                 MatrixView<const float> gradients);

/// Updates all rows of a table as dense weights. Row i has the gradient `places[i]`, or none if
/// that is beyond the last.
void update_all_rows(const Update& update, MatrixView<float> slots,
                     std::span<const std::uint32_t> places, MatrixView<const float> gradients);

double sum_of_squares(MatrixView<const float> values);

}  // namespace rondo::kernels
