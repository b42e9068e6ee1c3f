#include <fstream>

#include "rondo/ctr/click_model.hpp"

#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/memory_arrays.hpp"
#include "support/world.hpp"

namespace rondo::test {
namespace {

using Floats = std::vector<float>;

// The shape in fixtures/make_pytorch_dnn.py.
constexpr std::size_t kRows = 23;
constexpr std::size_t kEmbeddingSize = 3;
constexpr std::size_t kFields = 4;
constexpr std::size_t kNumbers = 2;
constexpr std::size_t kExamples = 9;

MemoryArrays state_of(ctr::ClickModel& model, sync::Synchronizer& synchronizer) {
  MemoryArrays arrays;
  model.table().save(arrays);
  synchronizer.save(arrays);
  arrays.share(world());
  return arrays;
}

void check_gradients(ctr::ClickModel& model, const ctr::Batch& batch, const io::Json& expected) {
  const auto check = [&](const std::string& name, Floats mine) {
    CAPTURE(name);
    world().blocking_sum(mine);
    CHECK(relative_error(mine, expected.at(name).get<Floats>()) < 1e-5);
  };
  for (const nn::Parameter* parameter : model.network().parameters()) {
    check(parameter->name, {parameter->flat_gradient().begin(), parameter->flat_gradient().end()});
  }
  const IndexedRows gathered = model.table().gather(batch.ids);
  Floats table(kRows * kEmbeddingSize);
  for (std::size_t i = 0; i < batch.ids.size(); ++i) {
    std::copy_n(model.row_gradients().gradients.row(gathered.index[i]), kEmbeddingSize,
                &table[batch.ids[i] * kEmbeddingSize]);
  }
  check("embedding", table);
}

}  // namespace

TEST_CASE("predictions, gradients and four updates match PyTorch's", "[ctr]") {
  const auto optimizer = GENERATE(kernels::Optimizer::adam, kernels::Optimizer::sgd);
  const io::Json fixture = io::Json::parse(std::ifstream(RONDO_FIXTURES "/pytorch_dnn.json"));
  const io::Json& expected = fixture.at(std::string(name_of(optimizer)));
  const auto transform =
      clicks::Transform::hashing({"y", {kNumbers, "n"}, {kFields, "t"}}, {{}, {}}, kRows);
  ctr::ClickModel model(world(), {"dnn", kEmbeddingSize, {7, 5}}, transform, Precision::fp32,
                        optimizer, Random(0));
  sync::Synchronizer synchronizer(comm::Reducer(cluster()), model.network(), optimizer,
                                  /*bucket_bytes=*/1);
  MemoryArrays start = state_of(model, synchronizer);
  for (const auto& entry : fixture.at("weights").items()) {
    const std::string name = io::weights_array(entry.key());
    const auto values = entry.value().get<Floats>();
    start.write(name, std::span(values), start.shape_of(name).dimensions);
  }
  model.table().load(start);
  synchronizer.load(start);

  const Range mine = Range{0, kExamples}.share(world().rank(), world().size());
  std::uint64_t step = 0;
  for (const io::Json& given : fixture.at("batches")) {
    const auto labels = given.at("labels").get<Floats>();
    const auto numbers = given.at("numbers").get<Floats>();
    const auto ids = given.at("ids").get<std::vector<RowId>>();
    const ctr::Batch batch{mine.of(std::span(labels)),
                           {&numbers[mine.begin * kNumbers], mine.size(), kNumbers},
                           std::span(ids).subspan(mine.begin * kFields, mine.size() * kFields)};
    const std::span<const float> probabilities = model.predict(batch);
    const double loss = comm::sum(world(), model.loss().sum(batch.labels)) / kExamples;
    CHECK(std::abs(loss - expected.at("losses").at(step).get<double>()) < 1e-5);
    model.loss().start_backward(batch.labels, 1.0F / kExamples);
    model.network().backward([](std::size_t) {});
    if (step == 0) {
      const auto all = expected.at("first_probabilities").get<Floats>();
      CHECK(relative_error(probabilities, mine.of(std::span(all))) < 1e-6);
      check_gradients(model, batch, expected.at("first_gradients"));
    }
    synchronizer.begin_step({optimizer, fixture.at("rate").get<float>(), ++step});
    synchronizer.gradients_ready(model.network().gradients().size());
    synchronizer.update_rows({&model.row_gradients(), 1});
    synchronizer.finish_step({});
  }

  MemoryArrays end = state_of(model, synchronizer);
  for (const auto& entry : expected.at("last_weights").items()) {
    CAPTURE(entry.key());
    CHECK(relative_error(end.floats(io::weights_array(entry.key())), entry.value().get<Floats>()) <
          1e-4);
  }
}

}  // namespace rondo::test
