// Compares optimiser steps on several ranks with the same steps on one.
#include "sync/synchronizer.hpp"

#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/memory_arrays.hpp"
#include "support/operations.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

/// Takes three steps on gradients that add up to the same integers on any number of ranks. Returns
/// the saved arrays, and as "in use" the weights with which the network computes.
MemoryArrays train(const comm::Reducer& reducer, Precision precision, std::size_t bucket_bytes) {
  const comm::Communicator& comm = reducer.comm();
  OpChain chain(precision, 30);
  chain.add({"dense", "a", {"x"}, {{"width", 300}}});
  chain.add({"dense", "b", {"a"}, {{"width", 1}}});
  chain.add({"logit", "c", {"b"}});
  nn::Network& network = chain.network;
  network.initialize(Random(0));
  sync::Synchronizer synchronizer(reducer, network, kernels::Optimizer::adam, bucket_bytes);
  for (std::uint64_t step = 1; step <= 3; ++step) {
    Dice dice(step);
    for (float& gradient : network.gradients()) {
      gradient = comm.is_root() ? float(dice.below(100)) - float(comm.size() + 49) : 1;
    }
    synchronizer.begin_step({kernels::Optimizer::adam, 0.1F, step});
    for (const std::size_t count : network.op_boundaries()) synchronizer.gradients_ready(count);
    synchronizer.finish_step({});
  }
  std::vector<float> in_use;
  for (const nn::Parameter* parameter : network.parameters()) {
    for (const double weight : values_of(parameter->weights)) in_use.push_back(float(weight));
  }
  MemoryArrays arrays;
  synchronizer.save(arrays);
  arrays.write("in use", in_use);
  return arrays;
}

}  // namespace

TEST_CASE("every rank gets the weights and the state that one rank alone would", "[sync]") {
  const Precision precision = GENERATE(Precision::fp32, Precision::bf16);
  const std::size_t bucket_bytes = GENERATE(1, 1 << 20);
  using comm::Algorithm;
  const auto algorithm = GENERATE(Algorithm::automatic, Algorithm::ring, Algorithm::halving,
                                  Algorithm::doubling, Algorithm::library);
  const comm::Cluster alone = cluster().alone();
  MemoryArrays expected = train(comm::Reducer(alone), precision, 1 << 20);
  MemoryArrays actual = train(comm::Reducer(cluster(), {algorithm}), precision, bucket_bytes);
  REQUIRE(actual.arrays().size() == 3 * 6 + 1);
  for (const auto& entry : expected.arrays()) {
    CAPTURE(entry.first);
    CHECK(relative_error(actual.floats(entry.first), expected.floats(entry.first)) < 1e-6);
  }
}

}  // namespace rondo::test
