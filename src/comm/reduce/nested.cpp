// Two levels of ranks: sum inside, sum between, spread between, spread inside.
#include "comm/reduce/stages.hpp"

namespace rondo::comm {
namespace {

class Nested final : public Reduction {
 public:
  Nested(std::unique_ptr<Reduction> inner, std::unique_ptr<Reduction> outer, std::size_t count)
      : inner_(std::move(inner)), outer_(std::move(outer)), count_(count) {}

  Range own() const override { return outer_->own().moved_by(inner_->own().begin); }
  std::string name() const override { return inner_->name() + "+" + outer_->name(); }

  void start_sum(std::span<float> values) override {
    values_ = values;
    inner_->start_sum(values);
    stage_ = Stage::summing_inside;
  }

  void start_spread(std::span<std::byte> elements) override {
    elements_ = elements;
    outer_->start_spread(bytes_of(inner_->own(), elements, count_));
    stage_ = Stage::spreading_between;
  }

  bool advance() override {
    if (stage_ == Stage::summing_inside && inner_->advance()) {
      outer_->start_sum(inner_->own().of(values_));
      stage_ = Stage::summing_between;
    }
    if (stage_ == Stage::spreading_between && outer_->advance()) {
      inner_->start_spread(elements_);
      stage_ = Stage::spreading_inside;
    }
    return (stage_ == Stage::summing_between && outer_->advance()) ||
           (stage_ == Stage::spreading_inside && inner_->advance());
  }

 private:
  enum class Stage { summing_inside, summing_between, spreading_between, spreading_inside };

  std::unique_ptr<Reduction> inner_;
  std::unique_ptr<Reduction> outer_;
  std::size_t count_;
  Stage stage_ = Stage::spreading_inside;
  std::span<float> values_;
  std::span<std::byte> elements_;
};

}  // namespace

std::unique_ptr<Reduction> nested(std::unique_ptr<Reduction> inner,
                                  std::unique_ptr<Reduction> outer, std::size_t count) {
  return std::make_unique<Nested>(std::move(inner), std::move(outer), count);
}

}  // namespace rondo::comm
