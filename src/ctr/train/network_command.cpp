// Implements `rondo ctr network`, which prints a model's operations as a file for --network.
#include "ctr/model/network_file.hpp"
#include "ctr/train/commands.hpp"
#include "io/text_output.hpp"
#include "train/model_files.hpp"

namespace rondo::ctr {

void print_network(const NetworkOptions& options) {
  const ModelSpec spec = options.model_path.empty()
                             ? ModelSpec::of(options.model, {options.targets})
                             : ModelSpec::load(*train::open_model_file(options.model_path));
  io::write_text(options.output_path.empty() ? "-" : options.output_path, network_text(spec));
}

}  // namespace rondo::ctr
