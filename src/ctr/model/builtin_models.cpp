// The built-in click models, each as a list of operations from the examples to the logits.
#include <fmt/format.h>

#include "ctr/model/builtin_networks.hpp"
#include "ctr/model/network_file.hpp"

namespace rondo::ctr {

std::string ModelBuilder::features() {
  return add({"embed", "features", {}, {{"width", options.embedding_size}, {"numbers", 1}}});
}

std::string ModelBuilder::first_order() {
  const std::size_t column = options.has(ModelOptions::embeddings) ? options.embedding_size : 0;
  return add({"first_order", "first_order", {}, {{"column", column}}});
}

std::string ModelBuilder::second_order(const std::string& features) {
  return add({"second_order", "second_order", {features}, {{"width", options.embedding_size}}});
}

std::string ModelBuilder::layers(const std::string& name, std::string input,
                                 std::span<const std::size_t> widths, bool has_norm) {
  for (std::size_t number = 1; const std::size_t width : widths) {
    const std::string layer = fmt::format("{}{}", name, number++);
    if (has_norm) {
      // The layer has no bias, since the normalisation would subtract it again.
      add({"project", layer, {input}, {{"width", width}}});
      input = add({"batch_norm", layer + "/norm", {layer}, {{"dropout", 1}}});
    } else {
      input = add({"dense", layer, {input}, {{"width", width}, {"dropout", 1}}});
    }
  }
  return input;
}

std::string ModelBuilder::deep(std::string input) {
  return add({"logit",
              "output",
              {layers("hidden", std::move(input), options.hidden, options.batch_norm)}});
}

namespace {

using enum ModelOptions::Part;

/// Logistic regression.
void lr(ModelBuilder& model) { model.first_order(); }

/// A factorisation machine (Rendle, 2010).
void fm(ModelBuilder& model) {
  model.add({"add", "sum", {model.first_order(), model.second_order(model.features())}});
}

/// Embeddings and hidden layers, as in PaddlePaddle's click example.
void dnn(ModelBuilder& model) { model.deep(model.features()); }

/// Wide & Deep (Cheng et al., 2016), with the fields themselves as the wide part.
void wide_deep(ModelBuilder& model) {
  model.add({"add", "sum", {model.first_order(), model.deep(model.features())}});
}

/// DeepFM (Guo et al., 2017).
void deepfm(ModelBuilder& model) {
  const std::string linear = model.first_order();
  const std::string features = model.features();
  const std::string shallow = model.add({"add", "fm", {linear, model.second_order(features)}});
  model.add({"add", "sum", {shallow, model.deep(features)}});
}

/// DCNv2 (Wang et al., 2021), in its parallel form and at full rank.
void dcnv2(ModelBuilder& model) {
  const std::string features = model.features();
  const std::string crossed =
      model.add({"cross", "cross", {features}, {{"layers", model.options.cross_layers}}});
  const std::string shallow = model.add({"logit", "cross_output", {crossed}});
  model.add({"add", "sum", {shallow, model.deep(features)}});
}

/// DLRM (Naumov et al., 2019). Its bottom layers turn the numbers into one more embedding.
void dlrm(ModelBuilder& model) {
  const std::size_t embedding_size = model.options.embedding_size;
  const std::string fields = model.add({"embed", "fields", {}, {{"width", embedding_size}}});
  std::string numbers = model.add({"numbers", "numbers"});
  std::vector<std::size_t> widths = model.options.bottom;
  widths.push_back(embedding_size);
  for (std::size_t layer = 1; const std::size_t width : widths)
    numbers = model.add({"dense", fmt::format("bottom{}", layer++), {numbers}, {{"width", width}}});
  model.deep(model.add({"pair_dots", "pairs", {numbers, fields}}));
}

// FinalMLP (Mao et al., 2023) and DCNv3 (Li et al., 2024) are the files in configs/networks.
void finalmlp(ModelBuilder& model) { read_network(kFinalMlpFile, "finalmlp.toml", model); }
void dcnv3(ModelBuilder& model) { read_network(kDcnv3File, "dcnv3.toml", model); }

/// Returns the features, followed by what each field that has a history finds in it.
std::string attended_features(ModelBuilder& model) {
  const std::string features = model.features();
  const std::string found =
      model.add({"attend", "attention", {}, {{"width", model.options.embedding_size}}});
  return model.add({"concat", "inputs", {features, found}});
}

/// The Deep Interest Network (Zhou et al., 2018), with ReLUs in place of its Dice.
void din(ModelBuilder& model) { model.deep(attended_features(model)); }

/// Builds the models that give each target a tower of its own. The last of the hidden widths is
/// that of the towers. The others, or that same one if there is no other, are for the experts.
class Towers {
 public:
  using Names = std::vector<std::string>;

  explicit Towers(ModelBuilder& model)
      : inputs(model.table.has_histories ? attended_features(model) : model.features()),
        model_(model) {}

  std::span<const std::size_t> expert_widths() const {
    const std::span hidden(model_.options.hidden);
    return hidden.first(std::max<std::size_t>(hidden.size() - 1, 1));
  }

  Names experts(const std::string& prefix, std::size_t count, const std::string& input,
                std::span<const std::size_t> widths) {
    Names names;
    for (std::size_t expert = 1; expert <= count; ++expert) {
      names.push_back(model_.layers(fmt::format("{}expert{}/layer", prefix, expert), input, widths,
                                    model_.options.batch_norm));
    }
    return names;
  }

  /// Mixes experts by a gate that reads `input`.
  std::string mix(const std::string& prefix, const std::string& input, Names experts) {
    const std::string gate =
        model_.add({"project", prefix + "gate", {input}, {{"width", experts.size()}}});
    experts.insert(experts.begin(), gate);
    return model_.add({"mix", prefix + "mix", experts});
  }

  /// Adds a tower on each of `bases`, and joins their logits.
  void finish(const Names& bases, std::span<const std::size_t> widths) {
    Names logits;
    for (const std::string& base : bases) {
      const std::size_t target = logits.size() + 1;
      const std::string prefix = fmt::format("tower{}/", target);
      const std::string top =
          model_.layers(prefix + "layer", base, widths, model_.options.batch_norm);
      logits.push_back(model_.add({"logit", prefix + "output", {top}, {{"target", target}}}));
    }
    if (logits.size() > 1) model_.add({"concat", "logits", logits});
  }
  void finish(const Names& bases) { finish(bases, std::span(model_.options.hidden).last(1)); }

  const std::string inputs;

 private:
  ModelBuilder& model_;
};

/// The multi-gate mixture of experts (Ma et al., 2018).
void mmoe(ModelBuilder& model) {
  Towers towers(model);
  const Towers::Names experts =
      towers.experts("", model.options.experts, towers.inputs, towers.expert_widths());
  Towers::Names mixes;
  for (std::size_t target = 1; target <= model.table.targets; ++target)
    mixes.push_back(towers.mix(fmt::format("target{}/", target), towers.inputs, experts));
  towers.finish(mixes);
}

/// Progressive layered extraction (Tang et al., 2020), with a level for each of the experts'
/// widths. At each, a target mixes half of its experts of its own with half that all targets share.
void ple(ModelBuilder& model) {
  Towers towers(model);
  const std::size_t half = ceil_div(model.options.experts, 2);
  Towers::Names by_target(model.table.targets, towers.inputs);
  std::string shared_input = towers.inputs;
  const std::span<const std::size_t> widths = towers.expert_widths();
  for (std::size_t level = 1; level <= widths.size(); ++level) {
    const std::span<const std::size_t> width = widths.subspan(level - 1, 1);
    const std::string shared_prefix = fmt::format("level{}/shared/", level);
    const Towers::Names shared = towers.experts(shared_prefix, half, shared_input, width);
    Towers::Names all = shared;
    for (std::size_t target = 1; std::string & input : by_target) {
      const std::string prefix = fmt::format("level{}/target{}/", level, target++);
      Towers::Names own = towers.experts(prefix, half, input, width);
      all.insert(all.end(), own.begin(), own.end());
      own.insert(own.begin(), shared.begin(), shared.end());
      input = towers.mix(prefix, input, own);
    }
    if (level < widths.size()) shared_input = towers.mix(shared_prefix, shared_input, all);
  }
  towers.finish(by_target);
}

/// The entire space multi-task model (Ma et al., 2018): towers on shared embeddings, in a funnel.
void esmm(ModelBuilder& model) {
  if (model.table.targets < 2)
    throw bad_input("--model esmm needs two or more targets, as in --label-column click,purchase");
  Towers towers(model);
  towers.finish(Towers::Names(model.table.targets, towers.inputs), model.options.hidden);
  model.is_funnel = true;
}

constexpr unsigned kDeep = embeddings | hidden_layers;
constexpr unsigned kMultiTarget = kDeep | any_outputs | fitted_widths;

const Registration<Model> kLr{{"lr", lr, 0}};
const Registration<Model> kFm{{"fm", fm, embeddings}};
const Registration<Model> kDnn{{"dnn", dnn, kDeep | any_outputs}};
const Registration<Model> kWideDeep{{"wide-deep", wide_deep, kDeep}};
const Registration<Model> kDeepfm{{"deepfm", deepfm, kDeep}};
const Registration<Model> kDcnv2{{"dcnv2", dcnv2, kDeep | cross | any_outputs}};
const Registration<Model> kDlrm{{"dlrm", dlrm, kDeep | bottom_layers | any_outputs}};
const Registration<Model> kFinalMlp{{"finalmlp", finalmlp, kDeep | fitted_widths}};
const Registration<Model> kDcnv3{{"dcnv3", dcnv3, embeddings | cross | any_outputs}};
const Registration<Model> kDin{{"din", din, kMultiTarget}};
const Registration<Model> kMmoe{{"mmoe", mmoe, kMultiTarget | expert_layers}};
const Registration<Model> kPle{{"ple", ple, kMultiTarget | expert_layers}};
const Registration<Model> kEsmm{{"esmm", esmm, kMultiTarget}};

}  // namespace

std::span<const Model> models() { return Registration<Model>::all(); }

}  // namespace rondo::ctr
