// Compares the click models with the results of PyTorch that fixtures/make_pytorch_models.py
// stored.
#include <fstream>

#include "ctr/model/model_spec.hpp"
#include "nn/objectives/targets.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"
#include "support/memory_arrays.hpp"
#include "support/world.hpp"
#include "sync/synchronizer.hpp"

namespace rondo::test {
namespace {

using Floats = std::vector<float>;

// These match the sizes in fixtures/make_pytorch_models.py.
constexpr std::size_t kRows = 23;
constexpr std::size_t kExamples = 9;

/// Runs one of that script's cases on all ranks.
class PytorchCase {
 public:
  PytorchCase(const io::Json& given, comm::Algorithm algorithm)
      : given_(given),
        synchronizer_(comm::Reducer(cluster(), {algorithm}), initialized(), optimizer_,
                      /*bucket_bytes=*/1) {
    network_.sum_over_batch_with([](std::span<double> values) { world().sum(values); });
    if (given.contains("clip_norm")) synchronizer_.clip_gradients(given.at("clip_norm"));
    table_.initialize(Random(0), 1);
    MemoryArrays start = state();
    for (const auto& entry : given.at("weights").items()) {
      const std::string name = io::weights_array(entry.key());
      const auto values = entry.value().get<Floats>();
      start.write(name, std::span(values), start.shape_of(name).dimensions);
    }
    table_.load(start);
    synchronizer_.load(start);
  }

  void check_step(std::size_t step, float rate) {
    const io::Json& batch = given_.at("batches").at(step);
    Floats labels = share_of(batch.at("labels"));
    std::ranges::replace(labels, -1.0F, std::nanf(""));
    const std::size_t count = targets_.entries().size();
    const Floats weights = share_of(batch.at("weights"));
    feed(batch);
    network_.forward_to_train(examples_, Random(0));
    const double own_loss =
        nn::TargetsEvaluator(targets_, nn::MetricsMode::training)
            .add(network_.logits(), {{labels.data(), labels.size() / count, count}, weights},
                 network_.output().gradient().as<float>(), 1.0F / kExamples);
    const double loss = comm::sum(world(), own_loss) / kExamples;
    CHECK(std::abs(loss - given_.at("losses").at(step).get<double>()) < 1e-5);
    network_.backward([](std::size_t) {});
    if (step == 0) {
      CHECK(relative_error(probabilities(), share_of(given_.at("first_probabilities"))) < 1e-5);
      check_gradients();
    }
    const sync::RowGradients rows{&table_, examples_.row_gradients};
    synchronizer_.begin_step({optimizer_, rate, step + 1});
    synchronizer_.gradients_ready(network_.gradients().size());
    synchronizer_.update_rows({&rows, 1});
    synchronizer_.finish_step({});
  }

  void check_end() {
    MemoryArrays end = state();
    for (const auto& entry : given_.at("last_weights").items()) {
      CAPTURE(entry.key());
      CHECK(relative_error(end.floats(io::weights_array(entry.key())),
                           entry.value().get<Floats>()) < 1e-4);
    }
    feed(given_.at("batches").front());
    network_.forward(examples_);
    CHECK(relative_error(probabilities(), share_of(given_.at("last_probabilities"))) < 1e-4);
  }

 private:
  static Floats share_of(const io::Json& values) {
    const auto all = values.get<Floats>();
    const Range mine = Range{0, kExamples}.share(world().rank(), world().size());
    const std::size_t width = all.size() / kExamples;
    const auto share = std::span(all).subspan(mine.begin * width, mine.size() * width);
    return {share.begin(), share.end()};
  }

  std::span<const float> probabilities() {
    return nn::flat(targets_.predict(network_.logits(), probabilities_));
  }

  kernels::Optimizer find_optimizer() const {
    using enum kernels::Optimizer;
    return given_.at("optimizer") == "adam"  ? adam
           : given_.at("optimizer") == "sgd" ? sgd
                                             : adagrad;
  }

  InputShape shape() const {
    const io::Json& shape = given_.at("shape");
    InputShape result{shape.at("singles"), shape.at("numbers"),
                      shape.at("bags").get<std::vector<std::size_t>>()};
    if (shape.contains("history"))
      result.histories = {{shape.at("history").at(0), shape.at("history").at(1)}};
    return result;
  }

  nn::Targets make_targets() const {
    nn::Targets targets(spec_.is_funnel);
    for (double number = 1; const std::string& objective : objectives_)
      targets.add({.classes = {"a", "b", "c"}, .mean = 2, .deviation = 0.5}, objective,
                  1 / number++);
    return targets;
  }

  nn::Network& initialized() {
    network_.initialize(Random(0));
    return network_;
  }

  MemoryArrays state() {
    MemoryArrays arrays;
    table_.save(arrays);
    synchronizer_.save(arrays);
    arrays.share(world());
    return arrays;
  }

  /// The fixture's rows are padded, and a slot with the weight 0 holds no value.
  void feed(const io::Json& batch) {
    const InputShape padded = shape();
    const Floats ids = share_of(batch.at("ids"));
    floats_ = share_of(batch.at("floats"));
    const std::size_t count = ids.size() / padded.ids();
    ids_.resize(count * padded.singles);
    offsets_.assign(1, ids_.size());
    for (std::size_t i = 0; i < count; ++i) {
      const float* id = &ids[i * padded.ids()];
      for (std::size_t field = 0; field < padded.singles; ++field)
        ids_[i * padded.singles + field] = static_cast<RowId>(*id++);
      const float* weight = floats_.data() + i * padded.floats() + padded.numbers;
      for (const std::size_t slots : padded.bags) {
        for (std::size_t slot = 0; slot < slots; ++slot, ++id) {
          if (*weight++ > 0) ids_.push_back(static_cast<RowId>(*id));
        }
        offsets_.push_back(ids_.size());
      }
    }
    const IndexedRows rows = table_.gather(ids_);
    examples_.rows = rows.table.as<const float>();
    examples_.index = {rows.index, rows.count};
    examples_.bag_offsets = offsets_;
    examples_.floats = {floats_.data(), count, padded.numbers, padded.floats()};
    examples_.row_gradients = matrix_in(row_gradients_, rows.table.rows, rows.table.columns);
  }

  void check_gradients() {
    const std::size_t width = network_.table_width();
    std::map<std::string, Floats> mine{{ctr::kTableName, Floats(kRows * width)}};
    for (std::size_t i = 0; i < ids_.size(); ++i) {
      std::copy_n(examples_.row_gradients.row(examples_.index[i]), width,
                  &mine[ctr::kTableName][ids_[i] * width]);
    }
    for (const nn::Parameter* parameter : network_.parameters()) {
      mine[parameter->name] = {parameter->flat_gradient().begin(),
                               parameter->flat_gradient().end()};
    }
    for (auto& entry : mine) {
      CAPTURE(entry.first);
      world().blocking_sum(entry.second);
      const Floats none(entry.second.size());  // Running statistics have no gradient.
      CHECK(relative_error(entry.second, given_.at("first_gradients").value(entry.first, none)) <
            2e-5);
    }
  }

  const io::Json& given_;
  std::vector<std::string> objectives_ =
      given_.value("targets", std::vector<std::string>{"binary"});
  ctr::ModelSpec spec_ = ctr::ModelSpec::of({given_.at("model"),
                                             3,
                                             given_.value("hidden", std::vector<std::size_t>{7, 5}),
                                             given_.value("batch_norm", false),
                                             2,
                                             {4},
                                             3},
                                            {objectives_.size(), !shape().histories.empty()});
  kernels::Optimizer optimizer_ = find_optimizer();
  nn::Targets targets_ = make_targets();
  nn::DenseNetwork network_{
      spec_.operations, shape(), Precision::fp32, 0, kernels::cpu(), targets_.outputs_by_target()};
  store::ShardedTable table_{
      world(),
      {ctr::kTableName, kRows, network_.table_width()},
      optimizer_,
      {given_.value("whole_table_l2", 0.0), given_.contains("whole_table_l2")}};
  sync::Synchronizer synchronizer_;
  std::vector<RowId> ids_;
  std::vector<std::size_t> offsets_;
  Floats floats_;
  Buffer<float> row_gradients_;
  Buffer<float> probabilities_;
  nn::Examples examples_;
};

}  // namespace

TEST_CASE("each model's predictions, gradients and four updates match PyTorch's", "[ctr]") {
  using enum comm::Algorithm;
  const io::Json fixture = io::Json::parse(std::ifstream(RONDO_FIXTURES "/pytorch_models.json"));
  for (const ctr::Model& model : ctr::models()) {
    CHECK(std::ranges::any_of(fixture.at("cases"), [&](const io::Json& given) {
      return given.at("model") == model.name;
    }));
  }
  for (const io::Json& given : fixture.at("cases")) {
    // The algorithms differ in how many ranks hold a sum, which must not affect the clipped norm.
    for (const comm::Algorithm algorithm : {automatic, ring, halving, doubling, library}) {
      if (algorithm != automatic && !given.contains("clip_norm")) continue;
      CAPTURE(given.at("model"), given.at("optimizer"), algorithm);
      PytorchCase trial(given, algorithm);
      for (std::size_t step = 0; step < given.at("batches").size(); ++step)
        trial.check_step(step, fixture.at("rate"));
      trial.check_end();
    }
  }
}

}  // namespace rondo::test
