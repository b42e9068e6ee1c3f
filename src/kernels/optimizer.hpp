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
  std::uint64_t number = 1;  ///< Counts a run's updates from 1.
  float weight_decay = 0;    ///< This times each weight is added to its gradient.
  float gradient_scale = 1;  ///< Multiplies the gradient before the decay is added.
  /// Adam's bias correction adds this to `number`. It is not 0 if the optimiser's state began
  /// before the run, or has been put back since.
  std::int64_t age_offset = 0;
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

/// A penalty that holds each weight of a table to an anchor. Its matrices are [slots × width].
struct Anchors {
  /// Returns a weight's gradient with the penalty's added, and adds to the weight's evidence.
  RONDO_HOST_DEVICE float pull(std::size_t slot, std::size_t j, float gradient) const {
    evidence(slot, j) += evidence_scale * gradient * gradient;
    return gradient + strengths(slot, j) * (weights(slot, j) - anchors(slot, j));
  }

  MatrixView<const float> weights;
  MatrixView<const float> anchors;
  MatrixView<const float> strengths;
  MatrixView<float> evidence;
  float evidence_scale = 0;
};

/// Sets `pulled` to `anchors.pull` of each of the gradients of these distinct rows.
void pull_to_anchors(const Anchors& anchors, std::span<const std::uint32_t> rows,
                     MatrixView<const float> gradients, MatrixView<float> pulled);

/// Returns the sum of the squares of all values, for gradient clipping. It waits for a GPU.
double sum_of_squares(MatrixView<const float> values);

// A running average of the weights needs these two. The matrices of a call have one shape.

/// Adds share · (goal - values) to `values`.
void move_towards(MatrixView<const float> goal, float share, MatrixView<float> values);
void swap_values(MatrixView<float> first, MatrixView<float> second);

}  // namespace rondo::kernels
