// A thread takes a tile of rows through aggregation, the product and the activation while it is in
// the cache. The aggregated rows ("sums") of all weighted terms lie side by side, and their weights
// one above the other, so a tile takes one product forward and at most two backward. Aggregation
// comes before the product because a block has several times more sources than targets. On a GPU
// the whole batch is one tile, so each of those steps is one launch.
#include "nn/graph/convolution.hpp"

#include <cmath>
#include <deque>
#include <utility>

#include "kernels/switches.hpp"
#include "nn/graph/tiles.hpp"

namespace rondo::nn {
namespace {

using kernels::Store;

Range padded(Range rows) { return {rows.begin, round_up(rows.end, Tiles::kRowMultiple)}; }

class ConvolutionOp final : public Op {
 public:
  ConvolutionOp(Convolution layer, NodeValue& output, const Network& network)
      : device_(network.device()),
        layer_(std::move(layer)),
        output_(output),
        precision_(network.precision()) {
    const std::size_t outputs = output.columns();
    for (const Term& term : layer_.terms) {
      if (term.name.empty()) {
        unweighted_.push_back(&term);
        keeps_gradient_ |= term.input->wants_gradient();
        continue;
      }
      if (term.input->sparse() != nullptr) continue;
      const std::size_t inputs = term.input->columns();
      const Range columns{depth_, depth_ + inputs};
      weighted_.push_back({&term, columns});
      depth_ = columns.end;
      if (term.input->wants_gradient()) {
        gradient_columns_ = {gradient_columns_.empty() ? columns.begin : gradient_columns_.begin,
                             columns.end};
      }
      add_weight(term);
    }
    for (const Term& term : layer_.terms) {
      if (term.input->sparse() != nullptr) sparse_.push_back({&term, &add_weight(term)});
    }
    if (layer_.bias) bias_ = &add_parameter("bias", {outputs});
    if (layer_.layer_norm) {
      gain_ = &add_parameter("norm/gain", {outputs});
      gain_->initial_mean = 1;
      shift_ = &add_parameter("norm/shift", {outputs});
    }
  }

  std::vector<Parameter*> parameters() override {
    std::vector<Parameter*> all;
    for (Parameter& parameter : parameters_) all.push_back(&parameter);
    return all;
  }

  void forward(Context& context) override {
    batch_ = &context.batch<GraphBatch>();
    const std::size_t rows = layer_.nodes.in(*batch_).size();
    output_.allocate(rows, Tiles::kRowMultiple);
    noise_ = context.noise;
    dropout_ = {};
    if (context.noise) {
      dropout_ = {layer_.dropout, context.noise->fork(layer_.name), layer_.nodes.in(*batch_)};
      sums_ = tensor_in(sums_storage_, precision_, padded({0, rows}).size(), depth_);
      reuses_sums_ =
          layer_.has_constant_inputs && kernels::is_enabled(kernels::Special::cached_sums);
      summed_versions_.resize(weighted_.size());
      for (std::size_t i = 0; i < weighted_.size(); ++i) {
        const std::uint64_t version = weighted_[i].term->edges.in(*batch_).version;
        reuses_sums_ &= std::exchange(summed_versions_[i], version) == version;
      }
    }
    if (layer_.layer_norm) {
      widen(device_, *gain_, wide_gain_);
      widen(device_, *shift_, wide_shift_);
      normalized_ = matrix_in(normalized_storage_, rows, output_.columns());
      inverse_deviations_.reset(rows);
    }
    tiles_of(rows).for_each(context,
                            [&](Workspace& space, Range tile) { forward_tile(space, tile); });
  }

  void backward(Context& context) override {
    const std::size_t rows = layer_.nodes.in(*batch_).size();
    kept_gradient_ = tensor_in(kept_storage_, precision_,
                               keeps_gradient_ ? padded({0, rows}).size() : 0, output_.columns());
    std::span<float> all_gradients;
    if (!parameters_.empty()) {
      all_gradients = {parameters_.front().gradient.data, offsets_of(parameters_.back()).end};
    } else if (!keeps_gradient_) {
      return;
    }
    tiles_of(rows).for_each(
        context, [&](Workspace& space, Range tile) { backward_tile(space, tile); }, all_gradients);
    // The last term goes first, since it usually reaches the most rows.
    for (std::size_t i = weighted_.size(); i-- > 0;) {
      const auto& [term, columns] = weighted_[i];
      term->input->add_gradient(term->edges.in(*batch_), sums_.slice_columns(columns));
    }
    for (const Term* term : unweighted_)
      term->input->add_gradient(term->edges.in(*batch_), kept_gradient_);
  }

 private:
  /// A term with a weight and a dense input.
  struct Weighted {
    const Term* term;
    Range columns;  // These columns of the sums hold its aggregated input.
  };

  /// A term whose input is sparse features. It has no columns in the sums.
  struct Sparse {
    const Term* term;
    const Parameter* weight;
  };

  Parameter& add_weight(const Term& term) {
    const std::size_t inputs = term.input->columns();
    Parameter& weight = add_parameter(term.name + "/weight", {inputs, output_.columns()});
    weight.initial_bound = std::sqrt(6 / static_cast<float>(inputs + output_.columns()));
    return weight;
  }

  Parameter& add_parameter(const std::string& name, std::vector<std::size_t> dimensions) {
    return parameters_.emplace_back(Parameter{.name = layer_.name + "/" + name,
                                              .dimensions = std::move(dimensions),
                                              .is_stacked = !parameters_.empty()});
  }

  /// Returns where a parameter lies within this operation's stacked parameters.
  Range offsets_of(const Parameter& parameter) const {
    const std::size_t first = parameters_.front().slice.begin;
    return {parameter.slice.begin - first, parameter.slice.end - first};
  }

  /// Only a product gains from large tiles. Without one, small tiles balance the threads better.
  Tiles tiles_of(std::size_t rows) const {
    return {device_, rows, depth_ > 0 ? Tiles::kMaxRows : Tiles::kRowMultiple};
  }

  /// Returns the weights of all dense terms as one [depth_ × outputs] matrix.
  Tensor stacked_weights() const {
    return {parameters_.front().weights.data, precision_, depth_, output_.columns()};
  }

  kernels::SparseSums sums_of(const Term& term) const {
    const SparseFeatures& features = *term.input->sparse();
    return {features.table, noise_ ? features.dropout : 0,
            noise_.value_or(Random(0)).fork(features.name), term.edges.in(*batch_).view(),
            term.input->rows()};
  }

  kernels::LayerNorm norm_of(Range tile) const {
    return {wide_gain_.span(), wide_shift_.span(), normalized_.slice_rows(tile),
            tile.of(inverse_deviations_.span())};
  }

  /// Builds a tile's `factor` for a product by calling `fill(rows, values)` on strips of rows, and
  /// zeroes its padding. `values` is fp32. On the CPU, a strip is small enough to stay in the L1
  /// cache until it is rounded to bf16.
  template <class Fill>
  void make_factor(Workspace& space, Range tile, const Tensor& factor, const Fill& fill) const {
    const std::size_t strip_rows = device_.is_cpu() ? 16 : tile.size();
    for (std::size_t first = 0; first < tile.size(); first += strip_rows) {
      const Range strip{first, std::min(tile.size(), first + strip_rows)};
      const Range rows{tile.begin + strip.begin, tile.begin + strip.end};
      if (precision_ == Precision::fp32) {
        fill(rows, factor.as<float>().slice_rows(strip));
      } else {
        const MatrixView<float> values = matrix_in(space.strip, strip.size(), factor.columns);
        fill(rows, values);
        device_.convert(Tensor::of(values), factor.slice_rows(strip));
      }
    }
    device_.fill_zero(factor.slice_rows({tile.size(), factor.rows}));
  }

  void sum_terms(Range rows, MatrixView<float> sums) const {
    for (const auto& [term, columns] : weighted_) {
      device_.aggregate(term->edges.in(*batch_).view(), rows, term->input->rows(),
                        sums.slice_columns(columns), Store::overwrite);
    }
  }

  void forward_tile(Workspace& space, Range tile) const {
    const std::size_t height = padded(tile).size();
    // If no other term or layer norm follows, the product applies the ReLU and writes the output.
    const bool is_fused =
        depth_ > 0 && weighted_.size() == layer_.terms.size() && !layer_.layer_norm;
    const MatrixView<float> all =
        matrix_in(space.product, is_fused ? 0 : height, output_.columns());
    const MatrixView<float> values = all.slice_rows({0, std::min(all.rows, tile.size())});
    const Tensor output = output_.rows().table;
    if (depth_ > 0) {
      // Training keeps the sums for the backward pass. Prediction needs only this tile's.
      const Tensor sums = noise_ ? sums_.slice_rows(padded(tile))
                                 : tensor_in(space.factor, precision_, height, depth_);
      if (!noise_ || !reuses_sums_)
        make_factor(space, tile, sums, [&](Range rows, auto strip) { sum_terms(rows, strip); });
      space.multiplier->run({.a = sums,
                             .b = stacked_weights(),
                             .c = is_fused ? output.slice_rows(padded(tile)) : Tensor::of(all),
                             .bias = bias_ != nullptr ? bias_->weights : Tensor{},
                             .relu = is_fused && layer_.relu});
      if (is_fused) return device_.drop(dropout_.slice_rows(tile), output.slice_rows(tile));
    } else if (bias_ != nullptr) {
      // A stride of zero repeats the bias in every row.
      device_.convert({bias_->weights.data, precision_, values.rows, values.columns, /*stride=*/0},
                      Tensor::of(values));
    } else {
      device_.fill_zero(Tensor::of(values));
    }
    for (const Term* term : unweighted_) {
      device_.aggregate(term->edges.in(*batch_).view(), tile, term->input->rows(), values,
                        Store::add);
    }
    for (const auto& [term, weight] : sparse_)
      sums_of(*term).multiply(tile, weight->weights, values);
    if (layer_.layer_norm) device_.layer_norm(norm_of(tile), values);
    device_.activate(values, layer_.relu, dropout_.slice_rows(tile), output.slice_rows(tile));
  }

  /// Sets `dy` to the gradient of the sum of the terms, for `rows`. Adds the gradients of the bias,
  /// the layer norm and the sparse terms' weights to `gradients`.
  void pull_gradient(Range rows, MatrixView<float> dy, std::span<float> gradients) const {
    output_.read_gradient(rows, dy);
    device_.activate_backward(output_.rows().table.slice_rows(rows), layer_.relu,
                              dropout_.slice_rows(rows), dy);
    if (layer_.layer_norm) {
      device_.layer_norm_backward(norm_of(rows), dy, offsets_of(*gain_).of(gradients),
                                  offsets_of(*shift_).of(gradients));
    }
    if (bias_ != nullptr) device_.add_columns(dy, offsets_of(*bias_).of(gradients));
    for (const auto& [term, weight] : sparse_) {
      sums_of(*term).multiply_backward(
          rows, dy, {offsets_of(*weight).of(gradients).data(), weight->weights.rows, dy.columns});
    }
  }

  void backward_tile(Workspace& space, Range tile) const {
    const Tensor factor = keeps_gradient_ ? kept_gradient_.slice_rows(padded(tile))
                                          : tensor_in(space.factor, precision_, padded(tile).size(),
                                                      output_.columns());
    make_factor(space, tile, factor, [&](Range rows, MatrixView<float> dy) {
      pull_gradient(rows, dy, space.gradients);
    });
    if (depth_ == 0) return;

    const Tensor sums = sums_.slice_rows(padded(tile));
    space.multiplier->run({.a = sums,
                           .b = factor,
                           .c = Tensor::of({space.gradients.data(), depth_, factor.columns}),
                           .transpose_a = true,
                           .adds = true});
    if (gradient_columns_.empty()) return;
    // The sums are no longer needed, so their gradient overwrites them.
    space.multiplier->run({.a = factor,
                           .b = stacked_weights().slice_rows(gradient_columns_),
                           .c = sums.slice_columns(gradient_columns_),
                           .transpose_b = true});
  }

  Device& device_;
  Convolution layer_;
  NodeValue& output_;
  Precision precision_;
  std::vector<Weighted> weighted_;
  std::vector<Sparse> sparse_;
  std::vector<const Term*> unweighted_;
  std::size_t depth_ = 0;        // The sums have this many columns.
  Range gradient_columns_;       // These columns of the sums need a gradient.
  bool keeps_gradient_ = false;  // An unweighted term's input needs `kept_gradient_`.

  std::deque<Parameter> parameters_;  // They are contiguous, with the dense weights first.
  Parameter* bias_ = nullptr;
  Parameter* gain_ = nullptr;
  Parameter* shift_ = nullptr;
  Buffer<float> wide_gain_{device_};
  Buffer<float> wide_shift_{device_};

  // The forward pass sets these. `noise_` is present only in training.
  const GraphBatch* batch_ = nullptr;
  std::optional<Random> noise_;
  kernels::Dropout dropout_;
  bool reuses_sums_ = false;  // The previous step's sums are still valid.
  std::vector<std::uint64_t> summed_versions_;
  Tensor sums_;
  Buffer<std::byte> sums_storage_{device_};
  MatrixView<float> normalized_;
  Buffer<float> normalized_storage_{device_};
  Buffer<float> inverse_deviations_{device_};

  Tensor kept_gradient_;  // Holds the gradient of the sum of the terms, for all rows.
  Buffer<std::byte> kept_storage_{device_};
};

}  // namespace

void convolve(Network& network, Convolution layer, NodeValue& output) {
  network.add_op(std::make_unique<ConvolutionOp>(std::move(layer), output, network));
}

}  // namespace rondo::nn
