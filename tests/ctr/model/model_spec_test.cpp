// Loads stored lists of operations, both valid and damaged.
#include "ctr/model/frozen_model.hpp"
#include "support/catch.hpp"
#include "support/memory_arrays.hpp"

namespace rondo::test {
namespace {

const nn::OpSpec kFields{"embed", "fields", {}, {{"width", 2}}};
const nn::OpSpec kOutput{"logit", "output", {"fields"}};

/// Stores a model with one token in its table, [1, 2], and whose weights are all 0.01.
MemoryArrays stored_model(const nn::NetworkSpec& operations) {
  const table::Schema schema = table::Schema::criteo();
  MemoryArrays file;
  ctr::ModelSpec spec;
  spec.options.name = "my-own";
  spec.operations = operations;
  spec.save(file);
  table::Transform::hashing(schema, std::vector<table::NumberEncoding>(schema.numbers.size()), 1)
      .save(file);
  const std::vector<float> token{1, 2};
  const std::vector<float> weights(52, 0.01F);
  file.write("model/embedding", std::span(token), {1, 2});
  file.write("model/output/weight", std::span(weights), {52, 1});
  file.write("model/output/bias", std::span(weights).first(1), {1});
  return file;
}

}  // namespace

TEST_CASE("a stored list of operations predicts, although no built-in model has its name") {
  MemoryArrays file = stored_model({kFields, kOutput});
  const ctr::FrozenModel model(file);
  nn::DenseNetwork network(model.spec.operations, model.transform.shape(), Precision::fp32);
  network.share_weights(model.network);
  const std::vector<float> numbers(13);
  const std::vector<std::uint32_t> ids(26);
  nn::Examples examples;
  examples.floats = {numbers.data(), 1, numbers.size()};
  examples.rows = model.table();
  examples.index = ids;
  network.forward(examples);
  CHECK(network.logits()(0, 0) == Approx(26 * (1 + 2) * 0.01 + 0.01));
}

TEST_CASE("a fault in a stored list of operations is an error that names it") {
  const auto check = [](const nn::NetworkSpec& operations, const std::string& message) {
    MemoryArrays file = stored_model(operations);
    CHECK_THROWS_WITH(ctr::FrozenModel(file),
                      Catch::StartsWith("memory: ") && Catch::Contains(message));
  };
  check({}, "from 1 to 4096 operations");
  check({{"lstm", "fields"}}, "operation 'fields' ('lstm'): this Rondo has no operation 'lstm'");
  check({kOutput, kFields}, "no operation before it is called 'fields'");
  check({kFields, {"logit", "output"}}, "it needs 1 input");
  check({kFields, {"logit", "output", {"fields", "fields"}}}, "it takes 1 input");
  check({kFields, {"logit", "fields", {"fields"}}}, "the same name");
  check({{"embed", "fields"}, kOutput}, "it needs `width` from 1 to 4096");
  check({kFields, {"logit", "output", {"fields"}, {{"width", 3}}}}, "no attribute 'width'");
  check({kFields, {"add", "output", {"fields", "fields"}}},
        "gives [rows × 52], but the targets need 1 logit");
  check({kFields, kOutput, {"add", "sum", {"fields", "output"}}},
        "one shape; 'fields' is [rows × 52], 'output' is 1 logit");
  check({kFields, {"second_order", "output", {"fields"}, {{"width", 3}}}}, "52 columns");
  check({kFields, {"numbers", "spare"}, kOutput}, "'spare' ('numbers'): nothing uses its output");
  check({kFields, {"first_order", "linear"}, kOutput, {"add", "sum", {"linear", "output"}}},
        "give it the same `width`, or a `column` of 2");
  check({kFields, {"cross", "c", {"fields"}, {{"layers", 1}}}, {"logit", "c1", {"c"}}},
        "its parameter 'c1/weight' clashes");
  check({kFields, {"logit", "embedding", {"fields"}}}, "'embedding/weight' clashes");
  check({{"embed", "fields", {}, {{"width", 2}, {"column", 1}}}, kOutput},
        "no operation reads column 0");
  check({kFields,
         {"dense", "one", {"fields"}, {{"width", 1}}},
         {"dense", "wide", {"fields"}, {{"width", 65536}}},
         {"pair_dots", "pairs", {"one", "wide"}},
         {"batch_norm", "norm", {"pairs"}},
         {"logit", "output", {"norm"}}},
        "65536 vectors, and 256 is the limit");
  check({kFields}, "the targets need 1 logit");
  check({kFields,
         {"dense", "wide", {"fields"}, {{"width", 65536}}},
         {"cross", "cross", {"wide"}, {{"layers", 64}}},
         {"logit", "output", {"cross"}}},
        "model/output/weight");  // It is refused before its terabyte of weights is allocated.
}

}  // namespace rondo::test
