#include "nn/graph/product.hpp"

namespace rondo::nn {
namespace {

class ProductOp final : public Op {
 public:
  ProductOp(NodeValue& first, NodeValue& second, NodeValue& output, Device& device)
      : device_(device), first_(first), second_(second), output_(output) {}

  void forward(Context& /*context*/) override {
    device_.multiply(first_.rows().table, second_.rows().table,
                     output_.allocate(first_.rows().count));
  }

  void backward(Context& /*context*/) override {
    const std::size_t rows = output_.rows().count;
    const MatrixView<float> gradient = matrix_in(gradient_, rows, output_.columns());
    output_.read_gradient({0, rows}, gradient);
    identity_.assign_identity(rows);
    const auto pass = [&](NodeValue& input, const NodeValue& other, Buffer<float>& storage) {
      const Tensor own = Tensor::of(matrix_in(storage, rows, gradient.columns));
      device_.multiply(Tensor::of(gradient), other.rows().table, own);
      input.add_gradient(identity_, own);
    };
    pass(first_, second_, first_gradient_);
    pass(second_, first_, second_gradient_);
  }

 private:
  Device& device_;
  NodeValue& first_;
  NodeValue& second_;
  NodeValue& output_;
  Edges identity_{device_};
  Buffer<float> gradient_{device_}, first_gradient_{device_}, second_gradient_{device_};
};

}  // namespace

void multiply(Network& network, NodeValue& first, NodeValue& second, NodeValue& output) {
  network.add_op(std::make_unique<ProductOp>(first, second, output, network.device()));
}

}  // namespace rondo::nn
