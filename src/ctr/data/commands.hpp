// The `rondo ctr` commands that prepare data, as functions. Both are collective.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ctr/data/schema_choice.hpp"
#include "ctr/data/synthetic.hpp"
#include "options/option_set.hpp"

namespace rondo::ctr {

struct PreprocessOptions {
  std::vector<std::string> data_paths;
  ReadOptions read;
  io::Path output_dir;
  double valid_share = 0.1;
  std::size_t shards = 0;
  bool overwrite = false;
  SchemaOptions schema;
};

struct GenerateOptions {
  SyntheticLog log;
  std::size_t rows = 100'000;
  io::Path output_path;
};

void declare(options::OptionSet& options, ReadOptions& read);
void declare(options::OptionSet& options, SchemaOptions& schema);
void declare(options::OptionSet& options, PreprocessOptions& preprocess);
void declare(options::OptionSet& options, GenerateOptions& generate);

/// Returns the files that `preprocess` would replace or remove. It is not collective.
std::vector<io::Output> outputs_of(const PreprocessOptions& options);
void preprocess(const comm::Cluster& cluster, const PreprocessOptions& options);

void generate(const comm::Cluster& cluster, const SyntheticLog& log, std::size_t rows,
              const io::Path& output_path);

}  // namespace rondo::ctr
