#include "nn/graph/attention.hpp"

#include <cmath>

#include "nn/graph/tiles.hpp"

namespace rondo::nn {
namespace {

class AttentionOp final : public Op {
 public:
  AttentionOp(Attention layer, NodeValue& output, Device& device)
      : device_(device),
        layer_(std::move(layer)),
        output_(output),
        source_(vectors("source")),
        target_(vectors("target")) {
    target_.is_stacked = true;
  }

  std::vector<Parameter*> parameters() override { return {&source_, &target_}; }

  void forward(Context& context) override {
    const auto& batch = context.batch<GraphBatch>();
    const std::span<const RowId> nodes = layer_.nodes.in(batch);
    const std::size_t targets = nodes.size();
    const std::size_t edges = layer_.edges.in(batch).sources.size();
    kernel_.edges = layer_.edges.in(batch).view();
    kernel_.z = layer_.sources->rows();
    kernel_.target_z = layer_.targets->rows();
    kernel_.source_vectors = widen(device_, source_, source_vectors_);
    kernel_.target_vectors = widen(device_, target_, target_vectors_);
    kernel_.dropout = {.keys = nodes};
    if (context.noise) {
      kernel_.dropout = {layer_.dropout, context.noise->fork(source_.name), nodes};
    }
    kernel_.source_scores = matrix_in(source_scores_, kernel_.z.count, layer_.heads);
    kernel_.target_scores = matrix_in(target_scores_, targets, layer_.heads);
    kernel_.coefficients = matrix_in(coefficients_, edges, layer_.heads);
    kernel_.kept_coefficients = matrix_in(kept_coefficients_, edges, layer_.heads);

    const MatrixView<float> output = output_.allocate(targets).as<float>();
    // In layer-wise inference, only the relations that end at one node type have edges at a time.
    Tiles(device_, edges > 0 ? kernel_.z.count : 0).for_each(context, [&](Workspace&, Range tile) {
      device_.score_sources(kernel_, tile);
    });
    Tiles(device_, targets).for_each(context, [&](Workspace&, Range tile) {
      device_.attend(kernel_, tile, output);
    });
  }

  void backward(Context& context) override {
    const auto& batch = context.batch<GraphBatch>();
    const std::size_t targets = layer_.nodes.in(batch).size();
    const std::size_t sources = kernel_.z.count;
    kernel_.edge_gradients = matrix_in(edge_gradients_, kernel_.coefficients.rows, layer_.heads);
    const Precision precision = layer_.sources->precision();
    const std::size_t columns = output_.columns();
    const Tensor dy = tensor_in(output_gradient_, precision, targets, columns);
    const Tensor target_dz = tensor_in(target_gradient_, precision, targets, columns);
    const auto backward_targets = [&](Workspace& space, Range tile) {
      const MatrixView<float> wide = matrix_in(space.product, tile.size(), columns);
      output_.read_gradient(tile, wide);
      device_.convert(Tensor::of(wide), dy.slice_rows(tile));
      device_.attend_backward_targets(kernel_, tile, dy, target_dz, space.gradients);
    };
    Tiles(device_, targets).for_each(context, backward_targets, {target_.gradient.data, columns});

    reversed_.assign_reverse(layer_.edges.in(batch), kernel_.z, /*wants_edge_ids=*/true);
    const Tensor dz = tensor_in(source_gradient_, precision, sources, columns);
    const auto backward_sources = [&](Workspace& space, Range tile) {
      device_.attend_backward_sources(kernel_, tile, reversed_.view(), reversed_.edge_ids.span(),
                                      dy, dz, space.gradients);
    };
    Tiles(device_, sources).for_each(context, backward_sources, {source_.gradient.data, columns});
    identity_.assign_identity(sources);
    layer_.sources->add_gradient(identity_, dz);
    identity_.assign_identity(targets);
    layer_.targets->add_gradient(identity_, target_dz);
  }

 private:
  /// Returns the attention vectors for one role. They start with the variance that DGL's GATConv
  /// uses.
  Parameter vectors(const std::string& role) const {
    const std::size_t width = output_.columns() / layer_.heads;
    const float bound = std::sqrt(12 / static_cast<float>(output_.columns() + width));
    return {layer_.name + "/attention/" + role, {layer_.heads, width}, bound};
  }

  Device& device_;
  Attention layer_;
  NodeValue& output_;
  Parameter source_;
  Parameter target_;
  kernels::Attention kernel_;
  Edges reversed_{device_};
  Edges identity_{device_};
  Buffer<float> source_vectors_{device_}, target_vectors_{device_};
  Buffer<float> source_scores_{device_}, target_scores_{device_};
  Buffer<float> coefficients_{device_}, kept_coefficients_{device_}, edge_gradients_{device_};
  Buffer<std::byte> output_gradient_{device_}, source_gradient_{device_}, target_gradient_{device_};
};

}  // namespace

void attend(Network& network, Attention layer, NodeValue& output) {
  network.add_op(std::make_unique<AttentionOp>(std::move(layer), output, network.device()));
}

}  // namespace rondo::nn
