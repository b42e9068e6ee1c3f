#include "bench/matmul.hpp"

#include <deque>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/timer.hpp"
#include "io/json.hpp"
#include "io/text_output.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/matmul.hpp"
#include "nn/op.hpp"
#include "train/precision.hpp"

namespace rondo::bench {
namespace {

class Step {
 public:
  Step(const MatmulOptions& options, std::size_t rows, Precision precision) {
    for (std::size_t layer = 1; layer < options.widths.size(); ++layer) {
      const std::size_t inputs = options.widths[layer - 1];
      const std::size_t outputs = options.widths[layer];
      const Tensor x = matrix(rows, inputs, precision);
      const Tensor w = matrix(inputs, outputs, precision);
      const Tensor y = matrix(rows, outputs, precision);
      const Tensor dx = matrix(rows, inputs, precision);
      const Tensor dw = matrix(inputs, outputs, Precision::fp32);
      products_.push_back({.a = x, .b = w, .c = y});
      products_.push_back({.a = x, .b = y, .c = dw, .transpose_a = true});
      products_.push_back({.a = y, .b = w, .c = dx, .transpose_b = true});
      flop_per_example_ += 3 * 2 * static_cast<double>(inputs * outputs);
    }
  }

  double flop_per_example() const { return flop_per_example_; }

  void run() {
    for (const kernels::Product& product : products_) multiplier_.run(product);
  }

 private:
  Tensor matrix(std::size_t rows, std::size_t columns, Precision precision) {
    Buffer<float> values(rows * columns);
    Random(values_.size()).fill_normal(values.span(), 1);
    nn::Value& value = values_.emplace_back(columns, precision);
    value.set_rows(rows);
    kernels::convert(Tensor::of({values.data(), rows, columns}), value.data());
    return value.data();
  }

  std::deque<nn::Value> values_;
  std::vector<kernels::Product> products_;
  kernels::Multiplier multiplier_;
  double flop_per_example_ = 0;
};

}  // namespace

void matmul(const comm::Communicator& comm, const MatmulOptions& options) {
  if (options.widths.size() < 2) throw bad_input("--widths needs an input and a layer at least");
  const Precision precision = train::choose_precision(comm, options.precision);
  const std::size_t rows = Range{0, options.batch_size}.share(comm.rank(), comm.size()).size();
  Step step(options, rows, precision);
  step.run();  // Compiles the products.

  comm.barrier();
  const Stopwatch watch;
  std::size_t examples = 0;
  for (; watch.seconds() < options.seconds; examples += rows) step.run();
  const double rate = comm::sum(comm, static_cast<double>(examples) / watch.seconds());
  const nlohmann::json result{{"precision", name_of(precision)},
                              {"examples_per_second", rate},
                              {"gflop_per_second", rate * step.flop_per_example() / 1e9}};
  comm::on_root(comm, [&] { io::write_text("-", result.dump() + '\n'); });
}

}  // namespace rondo::bench
