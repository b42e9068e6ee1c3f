// The model from which `gnn train --warm-start` begins. The run takes its shape, its encodings, its
// classes and its weights. Embeddings are matched by node id, and the optimiser starts afresh.
#pragma once

#include "gnn/train/graph_model.hpp"
#include "train/start_model.hpp"

namespace rondo::gnn {

class WarmStart {
 public:
  /// Collective over the job.
  WarmStart(const comm::Communicator& world, const io::Path& path, const io::Path& output_dir)
      : file_(train::open_start_model(world, path, output_dir)),
        spec_(ModelSpec::load(*file_)),
        schema_(Schema::load(*file_)) {}

  train::RootReader& file() const { return *file_; }
  const ModelSpec& spec() const { return spec_; }
  const Schema& schema() const { return schema_; }

  /// Collective over the job. Gives the graph the model's encodings, or throws if it does not fit.
  void match(GraphFile& graph) const;
  /// Sets the open options to the model's shape and, if its file has them, to its training
  /// settings.
  void suggest_options(options::OptionSet& declared) const;
  /// Throws if the user's flags ask for another shape.
  void require_same(const ModelSpec& spec) const;
  /// Collective over the job.
  void load_into(GraphModel& model, sync::Synchronizer& synchronizer) const;

 private:
  std::unique_ptr<train::RootReader> file_;
  ModelSpec spec_;
  Schema schema_;
};

}  // namespace rondo::gnn
