// The optimisers' updates: plain SGD, Adam (Kingma and Ba, 2015) with β = (0.9, 0.999) and ε =
// 1e-8, and Adagrad (Duchi, Hazan and Singer, 2011) with ε = 1e-10. Weights and optimiser state are
// fp32.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/matrix_view.hpp"

namespace rondo::kernels {

enum class Optimizer { adam, sgd, adagrad };

std::string_view name_of(Optimizer optimizer);

/// Returns the names, as checkpoints store them, of the values that an optimiser keeps for a
/// weight.
std::span<const std::string_view> state_names(Optimizer optimizer);

/// Holds the settings of one optimiser step.
struct Update {
  Optimizer optimizer = Optimizer::adam;
  float learning_rate = 0;
  std::uint64_t number = 1;  ///< Counts a run's updates from 1, for Adam's bias correction.
  float weight_decay = 0;    ///< This times each weight is added to its gradient.
  float gradient_scale = 1;  ///< Multiplies the gradient before the decay is added.
};

/// Updates weights[n] from gradients[n], as `torch.optim.Adam` and its siblings do. `state` is
/// [state_names.size() × n]. Unless it is empty, rounded[n] receives the new weights in bf16.
void update_dense(const Update& update, std::span<float> weights, std::span<const float> gradients,
                  MatrixView<float> state, std::span<BFloat16> rounded);

/// Updates only the `rows` of a table, which must be distinct, as `torch.optim.SparseAdam` does:
/// the moments of other rows do not decay. `gradients` is [rows.size() × width]. A row of `slots`
/// holds `width` weights, followed by `width` values for each of `state_names`.
void update_rows(const Update& update, MatrixView<float> slots, std::span<const std::uint32_t> rows,
                 MatrixView<const float> gradients);

/// Updates every row of `slots`, as if the table were dense weights. Those that are not among
/// `rows` have a gradient of zero. places[slots.rows] is scratch memory.
void update_all_rows(const Update& update, MatrixView<float> slots,
                     std::span<const std::uint32_t> rows, MatrixView<const float> gradients,
                     std::span<std::uint32_t> places);

/// Returns the sum of the squares of all values, for gradient clipping. It waits for a GPU.
double sum_of_squares(MatrixView<const float> values);

// A running average of the weights needs these two. The matrices of a call have one shape.

/// Adds share · (goal - values) to `values`.
void move_towards(MatrixView<const float> goal, float share, MatrixView<float> values);
void swap_values(MatrixView<float> first, MatrixView<float> second);

}  // namespace rondo::kernels
