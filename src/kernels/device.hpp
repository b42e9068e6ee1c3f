// A device is the processor that a network computes on, together with its memory: the CPU, or a GPU
// (gpu.hpp). Operations, tables and the optimiser are written once against this interface.
//
// A kernel takes views of the device's memory. The CPU runs it at once. A GPU only queues it,
// behind all earlier work, so the host must reach that memory through host_access.hpp.
#pragma once

#include <functional>
#include <memory>

#include "core/buffer.hpp"
#include "kernels/activation.hpp"
#include "kernels/aggregate.hpp"
#include "kernels/attention.hpp"
#include "kernels/batch_norm.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/gating.hpp"
#include "kernels/history.hpp"
#include "kernels/interactions.hpp"
#include "kernels/matmul.hpp"
#include "kernels/optimizer.hpp"
#include "kernels/rows.hpp"
#include "kernels/self_mask.hpp"

// This is the one list of the kernels that every device has. The headers above say what each does.
// Their functions are the CPU's, and kernels/cuda has one of the same name and type for each.
// clang-format off
#define RONDO_FOR_EACH_KERNEL(KERNEL)                                                              \
  KERNEL(fill_zero) KERNEL(convert) KERNEL(add) KERNEL(drop) KERNEL(add_columns)                   \
  KERNEL(bias_relu_backward) KERNEL(dot_rows) KERNEL(dot_rows_backward)                            \
  KERNEL(activate) KERNEL(activate_backward) KERNEL(layer_norm) KERNEL(layer_norm_backward)        \
  KERNEL(sum_moments) KERNEL(scale_and_activate) KERNEL(sum_gradient_moments)                      \
  KERNEL(blend_columns) KERNEL(step_columns)                                                       \
  KERNEL(sum_pair_dots) KERNEL(sum_pair_dots_backward) KERNEL(pair_dots)                           \
  KERNEL(pair_dots_backward) KERNEL(cross) KERNEL(cross_backward)                                  \
  KERNEL(self_mask) KERNEL(self_mask_backward)                                                     \
  KERNEL(multiply) KERNEL(open_gates) KERNEL(open_gates_backward) KERNEL(scale_rows)               \
  KERNEL(dot_row_pairs) KERNEL(softmax_rows) KERNEL(softmax_rows_backward)                         \
  KERNEL(attend_to_history) KERNEL(attend_to_history_backward)                                     \
  KERNEL(gather_rows) KERNEL(sum_rows) KERNEL(pool_rows) KERNEL(unpool_rows) KERNEL(copy_rows)     \
  KERNEL(renumber)                                                                                 \
  KERNEL(aggregate) KERNEL(fill_identity) KERNEL(reverse_edges)                                    \
  KERNEL(score_sources) KERNEL(attend) KERNEL(attend_backward_targets)                             \
  KERNEL(attend_backward_sources)                                                                  \
  KERNEL(update_dense) KERNEL(update_rows) KERNEL(update_all_rows) KERNEL(sum_of_squares)          \
  KERNEL(move_towards) KERNEL(swap_values) KERNEL(pull_to_anchors)
// clang-format on

namespace rondo::kernels {

/// One device's version of each kernel.
struct Kernels {
// NOLINTNEXTLINE(bugprone-macro-parentheses): The argument is the name of a member.
#define RONDO_MEMBER(name) decltype(kernels::name)& name;
  RONDO_FOR_EACH_KERNEL(RONDO_MEMBER)
#undef RONDO_MEMBER
};

class Gpu;

/// It must outlive the buffers in its memory, and the objects that it makes.
class Device : public Kernels, public Memory {
 public:
  explicit Device(const Kernels& kernels) : Kernels(kernels) {}

  /// Returns this device as a GPU, or null if it is the CPU.
  virtual Gpu* gpu() { return nullptr; }
  bool is_cpu() { return gpu() == nullptr; }

  virtual std::unique_ptr<Multiplier> make_multiplier() = 0;
  virtual std::unique_ptr<Deduplicator> make_deduplicator() = 0;
};

/// Returns the CPU, which any number of threads may use at once.
Device& cpu();

}  // namespace rondo::kernels
