// Declares the options of the commands that train or use a click model.
#include <limits>
#include <set>

#include <fmt/ranges.h>

#include "ctr/data/commands.hpp"
#include "ctr/train/commands.hpp"
#include "ctr/train/trainer.hpp"
#include "nn/objectives/objective.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {
namespace {

using options::OptionSet;

options::Option& declare_per_host_files(OptionSet& options, ReadOptions& read) {
  return options.toggle("per-host-files", read.files.per_host,
                        "Each host holds its own part of the data, under the same file names");
}

void declare_data(OptionSet& options, TrainOptions& training) {
  constexpr double largest = std::numeric_limits<float>::max();
  options.group("Data");
  options
      .paths("train-data-path", training.train_paths,
             "Labelled rows; {rank}, {host} or {site} in a name gives each its own file "
             "(default: a built-in synthetic log)")
      .common();
  options
      .paths("valid-data-path", training.valid_paths,
             "Rows for early stopping (default: up to a tenth of the training rows, unless the run "
             "has "
             "a set length)")
      .common();
  declare(options, training.schema);
  options["label-column"].common();
  options["keep-columns"].common();
  options["schema"].common().fixed([&] { return training.schema_digest; });
  for (const std::string name : kSchemaFlags) {
    options[name]
        .ineffective(options.without("train-data-path"))
        .ineffective(
            {options.with("transform").holds, "with --transform, which fixes the encoding"});
    if (name == "schema") continue;
    options[name].fixed().ineffective(
        {options.with("warm-start").holds, "with --warm-start, whose model has its encoding"});
  }
  options
      .path("transform", training.transform_path,
            "The transform.h5 from preprocess (default: one is fitted to the training rows)")
      .common();
  options.number("sparse-feature-dim", training.table_rows, {1, table::kMaxTableRows},
                 "For rows in Criteo's form: the number of embeddings that tokens are hashed into");
  options.numbers("numeric-min", training.numeric_min, {-largest, largest},
                  "For rows in Criteo's form: scale the numbers from these minima, not by "
                  "log(1+x)");
  options.numbers("numeric-max", training.numeric_max, {-largest, largest},
                  "The maxima that go with --numeric-min");
  for (const char* name : kHashingFlags) {
    options[name]
        .ineffective(
            {options.with("transform").holds, "with --transform, which fixes the encoding"})
        .ineffective(
            {options.with("warm-start").holds, "with --warm-start, whose model has its encoding"});
  }
  options
      .number("shuffle-window", training.shuffle_window, {1, 1U << 30U},
              "Rows to shuffle in memory at a time, over all ranks; unless it is given, at most "
              "256 MiB of them")
      .fixed([&] { return training.keeps_order ? "off" : std::to_string(training.shuffle_window); })
      .ineffective(options.with("no-shuffle"));
  options.toggle("no-shuffle", training.keeps_order, "Train on the rows in the order of the files");
  declare(options, training.read);
  options["ignore-columns"].common();
  declare_per_host_files(options, training.read);
  options.toggle("per-site-files", training.read.files.per_site,
                 "Each site holds its own part of the data, under the same file names");
  for (const char* name :
       {"per-host-files", "per-site-files", "skip-bad-rows", "ignore-columns", "missing-values"})
    options[name].ineffective(options.without("train-data-path"));
  options["per-site-files"]
      .ineffective({[&] { return !training.loop.has_sites; }, "without sites"})
      .ineffective(options.with("per-host-files"));
  options.add_check([&] {
    for (const char* name : {"valid-data-path", "warm-start"}) {
      if (training.train_paths.empty() && options.has(name))
        throw bad_input("--{} needs --train-data-path", name);
    }
  });
}

/// Declares the choice of a built-in model and its sizes. These count only for the parts that the
/// model has, unless `is_given` says that something else decides the network.
void declare_builtin(OptionSet& options, ModelOptions& model,
                     const std::function<bool()>& is_given) {
  options.choice("model", model.name, models(), "The architecture");
  options.number("embedding-size", model.embedding_size, {1, nn::kMaxEmbeddingSize},
                 "The width of a token's embedding");
  options.numbers("hidden", model.hidden, {1, nn::kMaxLayerWidth},
                  "The widths of the hidden layers");
  options.toggle("batch-norm", model.batch_norm, "Add batch normalisation to each hidden layer");
  options.number("cross-layers", model.cross_layers, {1, nn::kMaxLayers},
                 "For dcnv2 and dcnv3: the number of cross layers");
  options.numbers("bottom", model.bottom, {1, nn::kMaxLayerWidth},
                  "For dlrm: the widths of the bottom layers, before one as wide as an embedding");
  options.number("experts", model.experts, {1, kMaxExperts},
                 "For mmoe and ple: the number of experts that a target mixes");
  for (const auto& flag : kSizeFlags) {
    options[flag.first].ineffective(
        {[&model, is_given, flag] { return !is_given() && !model.has(flag.second); },
         "with --model {}", &model.name});
  }
  options.add_check([&] {
    if (std::max(model.hidden.size(), model.bottom.size()) > nn::kMaxLayers)
      throw bad_input("--hidden and --bottom take at most {} layers", nn::kMaxLayers);
  });
}

void declare_model(OptionSet& options, TrainOptions& training) {
  options.group("Model");
  // The trainer checks the sizes against a network file, or against the model of a warm start.
  const auto is_given = [&] {
    return !training.warm_start_path.empty() || !training.network_path.empty();
  };
  declare_builtin(options, training.model, is_given);
  options["model"].help += " (default: chosen from the table; dnn for rows in Criteo's form)";
  options["model"].common().fixed().ineffective(options.with("network"));
  for (const auto& flag : kSizeFlags) options[flag.first].fixed();
  options["embedding-size"].common();
  options["hidden"].common();
  options
      .path("network", training.network_path,
            "Your own network, as a file like those that `rondo ctr network` prints")
      .common()
      .fixed([&] { return training.network_digest; })
      .ineffective(options.with("warm-start"));
  const auto lacks_dropout = [&, is_given] {
    return !is_given() && !training.model.has(ModelOptions::hidden_layers) &&
           !training.model.has(ModelOptions::cross);
  };
  options.number("dropout", training.dropout, {0.0, 0.99}, "The dropout rate of the hidden layers")
      .common()
      .fixed()
      .ineffective({lacks_dropout, "with --model {}", &training.model.name});
  options
      .number("token-dropout", training.token_dropout, {0.0, 1e9},
              "Treat a token that was seen n times as unknown, with probability X / (X + n)")
      .fixed();
  options
      .numbers("target-weights", training.target_weights, {1e-6, 1e6},
               "The weight of each label's loss (default: 1 each)")
      .fixed();
  options
      .path("warm-start", training.warm_start_path,
            "Go on from this model, with new rows; their new tokens get embeddings")
      .common();
  options
      .number("consolidation", training.consolidation, {0.0, 1e6},
              "How firmly a warm start holds each embedding to what earlier rows have taught it")
      .fixed()
      .ineffective(options.without("warm-start"));
  options
      .number("forget-after", training.forget_after, {1, 60'000},
              "Drop a token that this many warm starts in a row have lacked")
      .fixed()
      .ineffective(options.without("warm-start"));
}

void declare_objectives(OptionSet& options, const std::vector<std::string>& objectives) {
  options["objective"].fixed([&] { return fmt::to_string(fmt::join(objectives, ",")); });
  options.add_check([&] {
    std::set<std::string_view> known{"multiclass"};
    for (const nn::ObjectiveKind& kind : nn::objectives()) {
      if (!kind.takes_classes) known.insert(kind.name);
    }
    for (const std::string& name : objectives) {
      if (!known.contains(name))
        throw bad_input("--objective: {} is not one of {}", quote(name), fmt::join(known, ", "));
    }
  });
}

void declare_inputs(OptionSet& options, ModelAndData& inputs) {
  options.path("model-path", inputs.model_path, "A run's folder, a checkpoint or a frozen model")
      .required();
  options.paths("data-path", inputs.data_paths, "The raw rows").required();
  declare(options, inputs.read);
}

void declare_scoring(OptionSet& options, ScoreOptions& scoring) {
  declare_inputs(options, scoring);
  options.number("batch-size", scoring.batch_size, options::kBatchSizes,
                 "Rows in a batch, over all ranks");
  train::declare(options, scoring.device);
  train::declare(options, scoring.precision);
}

}  // namespace

void declare(OptionSet& options, TrainOptions& training) {
  declare_data(options, training);
  declare_objectives(options, training.schema.objectives);
  declare_model(options, training);
  train::declare(options, training.loop);
  options["embedding-deviation"].ineffective(options.with("warm-start"));
  // These are the options that `apply_recipe` may set.
  for (const char* name :
       {"hidden", "token-dropout", "consolidation", "batch-size", "learning-rate",
        "average-weights", "embedding-l2", "table-update", "patience", "best-by"})
    options[name].help += " (default: chosen from the rows)";
  options["num-passes"].help += " (default: 200 if the run stops early, and otherwise 10)";
}

void declare(OptionSet& options, TestOptions& test) {
  declare_scoring(options, test);
  declare_per_host_files(options, test.read);
  options.text("group-column", test.group_column,
               "Also measure the AUC among rows that share this column, by name or by position "
               "from 1");
  options.toggle("importance", test.wants_importance,
                 "Also measure how much the loss rises when each column's values are shuffled");
  options.output("summary", test.output_path, io::FileKind::summary,
                 "Write the loss, the AUC and more as JSON");
}

void declare(OptionSet& options, InferOptions& infer) {
  declare_scoring(options, infer);
  options.output("output", infer.output_path, io::FileKind::table,
                 "The file to write; .csv, .parquet and .npy choose their format (default: lines "
                 "on standard output)");
  options.words("id-column", infer.id_columns,
                "Write these columns before each prediction, by name or by position from 1");
  options
      .toggle("with-id", infer.prints_schema_id,
              "Write the schema's id column before each prediction")
      .ineffective(options.with("id-column"));
}

void declare(OptionSet& options, NetworkOptions& network) {
  declare_builtin(options, network.model, [] { return false; });
  options.number("targets", network.targets, {1, table::kMaxLabels},
                 "For mmoe, ple and esmm: the number of labels");
  options.path("model-path", network.model_path, "Print the network of this trained model instead");
  options.output("output", network.output_path, io::FileKind::network,
                 "The file to write (default: standard output)");
  for (const char* name : {"model", "targets"})
    options[name].ineffective(options.with("model-path"));
  for (const auto& flag : kSizeFlags) options[flag.first].ineffective(options.with("model-path"));
}

void declare(OptionSet& options, EncodeOptions& encode) {
  declare_inputs(options, encode);
  options
      .output_folder(
          "output-dir", encode.output_dir, [&] { return outputs_of(encode); },
          "The folder for ids.npy and floats.npy")
      .required();
}

}  // namespace rondo::ctr
