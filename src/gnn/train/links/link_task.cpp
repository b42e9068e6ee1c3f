#include "gnn/train/links/link_task.hpp"

#include "gnn/train/links/link_evaluation.hpp"
#include "gnn/train/links/link_loss.hpp"

namespace rondo::gnn {
namespace {

class LinkTask final : public GraphTask {
 public:
  LinkTask(const Parts& parts, const LinkSplit& links, double penalty)
      : GraphTask(parts),
        links_(links),
        scorer_(model_.spec(), model_.schema()),
        loss_(scorer_, static_cast<float>(penalty)) {
    if (parts.may_validate && links.size_of(Split::valid) > 0)
      validation_.emplace(model_, links, Split::valid, LinkEvaluation::Purpose::validation);
  }

  double compute_loss(float scale) override {
    const Activations& outputs = model_.endpoints().hidden;
    LinkLoss::ByType<const float> rows(outputs.size());
    LinkLoss::ByType<float> gradients(outputs.size());
    for (std::size_t type = 0; type < outputs.size(); ++type) {
      if (outputs[type] != nullptr)
        std::tie(rows[type], gradients[type]) = open_output(*outputs[type]);
    }
    read_vectors(model_, scorer_, vectors_);
    const MatrixView<float> vector_gradients =
        matrix_in(vector_gradients_, scorer_.vectors().rows, scorer_.width());
    const double loss = loss_.compute(batch().links, rows, scale, gradients, vector_gradients);
    for (Activation* output : outputs) {
      if (output != nullptr) close_output(*output);
    }
    if (const nn::Parameter* vectors = model_.endpoints().relation_vectors) {
      kernels::write_on_host(
          network().device(), vectors->flat_gradient(),
          [&](std::span<float> values) { std::ranges::copy(vector_gradients_, values.begin()); });
    }
    return loss;
  }

  void save(io::ArraySink& sink) override {
    GraphTask::save(sink);
    links_.hold_out().save(sink);
  }

 private:
  bool validates() const override { return validation_.has_value(); }
  nn::Evaluation evaluate() override { return validation_.value().run(graph_); }
  nn::Evaluation metrics_of_step() override { return {}; }

  const LinkSplit& links_;
  LinkScorer scorer_;
  LinkLoss loss_;
  Buffer<float> vectors_, vector_gradients_;
  std::optional<LinkEvaluation> validation_;
};

}  // namespace

std::unique_ptr<GraphTask> make_link_task(const GraphTask::Parts& parts, const LinkSplit& links,
                                          double penalty) {
  return std::make_unique<LinkTask>(parts, links, penalty);
}

}  // namespace rondo::gnn
