#include "bench/matmul.hpp"

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/random.hpp"
#include "core/timer.hpp"
#include "io/text_output.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/matmul.hpp"
#include "train/precision.hpp"

namespace rondo::bench {
namespace {

/// Returns a matrix of normally distributed values, in a new buffer at the end of `storage`.
Tensor random_matrix(std::vector<Buffer<std::byte>>& storage, std::size_t rows, std::size_t columns,
                     Precision precision) {
  Buffer<float> values(rows * columns);
  Random(storage.size()).fill_normal(values.span(), 1);
  const Tensor matrix = tensor_in(storage.emplace_back(), precision, rows, columns);
  kernels::convert(Tensor::of({values.data(), rows, columns}), matrix);
  return matrix;
}

}  // namespace

void matmul(const comm::Communicator& comm, const MatmulOptions& options) {
  if (options.widths.size() < 2) throw bad_input("--widths needs an input and a layer at least");
  const Precision precision = train::choose_precision(comm, kernels::cpu(), options.precision);
  const std::size_t rows = Range{0, options.batch_size}.share(comm.rank(), comm.size()).size();

  std::vector<Buffer<std::byte>> storage;
  std::vector<kernels::Product> products;
  double flop_per_example = 0;
  for (std::size_t layer = 1; layer < options.widths.size(); ++layer) {
    const std::size_t inputs = options.widths[layer - 1];
    const std::size_t outputs = options.widths[layer];
    const Tensor x = random_matrix(storage, rows, inputs, precision);
    const Tensor w = random_matrix(storage, inputs, outputs, precision);
    const Tensor y = random_matrix(storage, rows, outputs, precision);
    const Tensor dx = random_matrix(storage, rows, inputs, precision);
    const Tensor dw = random_matrix(storage, inputs, outputs, Precision::fp32);
    products.push_back({.a = x, .b = w, .c = y});
    products.push_back({.a = x, .b = y, .c = dw, .transpose_a = true});
    products.push_back({.a = y, .b = w, .c = dx, .transpose_b = true});
    flop_per_example += 3 * 2 * static_cast<double>(inputs * outputs);
  }
  kernels::CpuMultiplier multiplier;
  const auto step = [&] {
    for (const kernels::Product& product : products) multiplier.run(product);
  };
  step();  // The first step compiles the products, so it is not timed.

  comm.barrier();
  const Stopwatch watch;
  std::size_t examples = 0;
  for (; watch.seconds() < options.seconds; examples += rows) step();
  const double rate = comm::sum(comm, static_cast<double>(examples) / watch.seconds());
  const nlohmann::json result{{"precision", name_of(precision)},
                              {"examples_per_second", rate},
                              {"gflop_per_second", rate * flop_per_example / 1e9}};
  comm::on_root(comm, [&] { io::write_text("-", result.dump() + '\n'); });
}

}  // namespace rondo::bench
