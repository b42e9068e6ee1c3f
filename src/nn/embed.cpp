#include "rondo/nn/embed.hpp"

#include "rondo/kernels/elementwise.hpp"
#include "rondo/kernels/rows.hpp"

namespace rondo::nn {
namespace {

class Embed final : public Op {
 public:
  Embed(const EmbedInput& input, Value& output, std::size_t embedded_columns)
      : input_(input), output_(output), embedded_{0, embedded_columns} {}

  void forward(Context&) override {
    output_.set_rows(input_.numbers.rows);
    const Tensor output = output_.data();
    kernels::gather_rows(input_.rows, input_.index, output.slice_columns(embedded_));
    kernels::convert(Tensor::of(input_.numbers),
                     output.slice_columns({embedded_.end, output.columns}));
  }

  void backward(Context&) override {
    kernels::sum_rows(output_.gradient().slice_columns(embedded_), input_.index,
                      input_.row_gradients);
  }

 private:
  const EmbedInput& input_;
  Value& output_;
  Range embedded_;
};

}  // namespace

Value& embed(Network& network, const EmbedInput& input, std::size_t fields, std::size_t width,
             std::size_t numbers) {
  Value& output = network.add_value(fields * width + numbers, network.precision());
  network.add_op(std::make_unique<Embed>(input, output, fields * width));
  return output;
}

}  // namespace rondo::nn
