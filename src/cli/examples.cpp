#include "cli/examples.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace rondo::cli {
namespace {

/// Each uses what those before it have written, and tests/cli/test_help.py runs them in this order.
constexpr auto kExamples = std::to_array<std::string_view>({
    "rondo ctr generate --rows 20000 --max-tokens 50 --output clicks.txt",
    "rondo ctr preprocess --data-path clicks.txt --output-dir data",
    "rondo ctr train --train-data-path data/train.txt --valid-data-path data/valid.txt \\\n"
    "      --transform data/transform.h5 --model-output-dir models",
    "rondo ctr test --model-path models --data-path test.txt",
    "rondo ctr freeze --model-input-dir models --model-output-dir infer_model",
    "rondo ctr infer --model-path infer_model --data-path new.txt --output predictions.txt",
    "rondo ctr encode --model-path infer_model --data-path new.txt --output-dir encoded",
    "rondo gnn generate --nodes 5000 --edges 40000 --output synthetic.h5",
    "rondo gnn import --edges edges.csv --nodes nodes.csv --undirected --output graph.h5",
    "rondo gnn partition --graph graph.h5 --parts 4 --output parts",
    "rondo gnn train --graph graph.h5 --model sage --fanouts 15,10 --model-output-dir graph_models",
    "rondo gnn test --model-path graph_models --graph graph.h5",
    "rondo gnn freeze --model-input-dir graph_models --model-output-dir graph_model",
    "rondo gnn infer --model-path graph_model --graph graph.h5 --output labels.tsv",
    "rondo inspect infer_model",
    "rondo report models graph_models --output report.html",
    "rondo bench allreduce --max-bytes 1048576",
    "rondo bench matmul --widths 273,400,400 --batch-size 1000",
});

}  // namespace

std::string list_examples(const Commands& commands, std::string_view usage) {
  std::string lines;
  std::size_t count = 0;
  for (const std::string_view example : kExamples) {
    const auto is_shown = [&](const Command& command) {
      return example.starts_with(command.usage() + ' ');
    };
    if (!example.starts_with(fmt::format("{} ", usage))) continue;
    if (std::ranges::none_of(commands, is_shown)) continue;
    lines += fmt::format("  {}\n", example);
    ++count;
  }
  return count == 0 ? "" : fmt::format("\nExample{}:\n{}", count == 1 ? "" : "s", lines);
}

}  // namespace rondo::cli
