// Fuzzes the readers of Rondo's own HDF5 files. A file's digest would reject any changed byte, so
// an input is instead a fixture's name and a list of edits. The edited file is written with correct
// digests, and given to the commands that read it. For example:
//
//     format-2/transform.h5
//     ["set", "/transform/table_rows", 0]       Sets a value; null removes it.
//     ["shape", "transform/city", [3, 2]]       Resizes an array; [] removes it.
//     ["poke", "transform/city", 1, 255]        Sets the bits of element 1.
//     ["inside", "nodes/2/columns", "/0/own", 9]  Sets a value in an array that is JSON text.
#include <cstring>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "ctr/model/frozen_model.hpp"
#include "ctr/model/onnx.hpp"
#include "ctr/model/quantized_table.hpp"
#include "ctr/train/commands.hpp"
#include "ctr/train/trainer.hpp"
#include "gnn/graph/partition/partition.hpp"
#include "gnn/train/commands.hpp"
#include "gnn/train/trainer.hpp"
#include "io/array_file.hpp"
#include "options/settings.hpp"
#include "targets.hpp"
#include "train/freeze.hpp"
#include "train/model_files.hpp"

namespace rondo::fuzz {
namespace {

using io::Json;

io::Path fixture(const io::Path& name) { return RONDO_FIXTURES / name; }

void set_value(Json& json, const std::string& place, const Json& value) {
  Json change{{"op", value.is_null() ? "remove" : "replace"}, {"path", place}, {"value", value}};
  if (!json.contains(Json::json_pointer(place))) change["op"] = "add";
  if (!place.empty()) json = json.patch(Json::array({change}));
}

/// A whole array file in memory, where it can be edited.
struct Contents {
  struct Array {
    io::ArrayShape shape;
    std::vector<std::byte> bytes;

    std::size_t element_bytes() const { return io::ArrayShape{shape.type, {1}}.row_bytes(); }
    /// Returns a discarded value if the bytes are not JSON.
    Json as_json() const {
      const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      return Json::parse(text, nullptr, /*allow_exceptions=*/false);
    }
  };

  explicit Contents(const io::Path& path) {
    io::ArrayFileReader file(path);
    format = file.format();
    version = file.version();
    metadata = file.metadata();
    for (const auto& [name, shape] : file.arrays()) {
      arrays[name] = {shape, std::vector<std::byte>(shape.rows() * shape.row_bytes())};
      file.read_rows(name, 0, arrays[name].bytes);
    }
  }

  /// Applies one edit, or does nothing if it is malformed or names something that is missing.
  void edit(std::string_view line) try {
    const Json words = Json::parse(line);
    const std::string place = words.at(1);
    const Json& value = words.at(2);
    if (words[0] == "set") {
      set_value(metadata, place, value);
    } else if (words[0] == "inside") {
      Array& array = arrays.at(place);
      Json json = array.as_json();
      set_value(json, value, words.at(3));
      const std::string text = json.dump();
      const auto bytes = std::as_bytes(std::span(text));
      array = {{io::ElementType::uint8, {text.size()}}, {bytes.begin(), bytes.end()}};
    } else if (words[0] == "poke") {
      Array& array = arrays.at(place);
      const std::uint64_t bits = words.at(3);
      std::memcpy(&array.bytes.at(value.get<std::size_t>() * array.element_bytes()), &bits,
                  array.element_bytes());
    } else if (value.empty()) {
      arrays.erase(place);
    } else {
      Array& array = arrays.at(place);
      value.get_to(array.shape.dimensions);
      array.bytes.resize(array.shape.rows() * array.shape.row_bytes());
    }
  } catch (const std::exception&) {
  }

  /// Writes the file, and returns its digest.
  std::string write(const io::Path& path) const {
    io::create_folder(path.parent_path());
    io::ArrayFileWriter file(path, {format, version});
    file.metadata() = metadata;
    for (const auto& [name, array] : arrays) {
      file.begin(name, array.shape);
      file.append(array.bytes);
    }
    std::string digest = file.close();
    file.commit();
    return digest;
  }

  std::string format;
  int version = 0;
  Json metadata;
  std::map<std::string, Array> arrays;
};

const Contents& original(const std::string& name) {
  static std::map<std::string, Contents> read;
  return read.try_emplace(name, fixture(name)).first->second;
}

Contents edited(std::string_view input) {
  const auto lines = split_at(input, "\n");
  Contents contents = original(std::string(lines.front()));
  for (const std::string_view line : std::span(lines).subspan(1)) contents.edit(line);
  return contents;
}

template <class List>
auto pick(const List& list, test::Dice& dice) {
  return *std::next(list.begin(), static_cast<std::ptrdiff_t>(dice.below(list.size())));
}

/// Draws a replacement for `old`, usually of the same type and often at an edge of its range.
Json draw_value(const Json& old, test::Dice& dice) {
  static const Json numbers = Json::parse(R"([0, 0, 1, 1, 2, 3, 5, 64, 255, 1024, 4096, 65536, -1,
      2147483647, 4294967296, 9223372036854775807, 18446744073709551615, 0.5, 1e-320, 1e300])");
  static const Json words = Json::parse(R"(["", ".", "/", "a/b", "\u0000", "\n", "|", ",", "label",
      "numeric", "categorical", "multi-valued", "weight", "id", "ignored", "binary", "none", "hash",
      "vocabulary", "log1p", "minmax", "quantiles", "log-square", "lr", "fm", "dnn", "deepfm", "dlrm",
      "dcnv2", "gcn", "sage", "gat", "rgcn", "both", "left", "ctr", "gnn", "city", "user",
      "numbers", "time", "category", "list", "words"])");
  static const Json others = Json::parse(R"([null, null, true, 1, "", [], {}, [0], [""], [[]]])");
  if (dice.chance(0.15F)) return pick(others, dice);
  if (old.is_boolean()) return !old.get<bool>();
  if (old.is_number()) return pick(numbers, dice);
  if (old.is_string()) return pick(words, dice);
  if (!old.is_array() || old.empty()) return pick(others, dice);
  Json list = old;
  if (dice.chance(0.3F)) return Json::array();
  list.push_back(pick(old, dice));
  if (dice.chance(0.5F)) list.erase(dice.below(list.size()));
  return list;
}

Json::json_pointer draw_place(const Json& json, test::Dice& dice) {
  Json::json_pointer place(pick(json.flatten().get<Json::object_t>(), dice).first);
  while (!place.empty() && dice.chance(0.2F)) place.pop_back();
  return place;
}

Json draw_edit(const Contents& contents, test::Dice& dice) {
  for (const auto& [name, array] : contents.arrays) {
    const Json json = name.ends_with("/columns") && dice.chance(0.25F) ? array.as_json() : Json();
    if (!json.is_array()) continue;
    const Json::json_pointer place = draw_place(json, dice);
    return {"inside", name, place.to_string(), draw_value(json.at(place), dice)};
  }
  if (contents.arrays.empty() || dice.chance(0.7F)) {
    const Json::json_pointer place = draw_place(contents.metadata, dice);
    return {"set", place.to_string(), draw_value(contents.metadata.at(place), dice)};
  }
  const auto [name, array] = pick(contents.arrays, dice);
  if (dice.chance(0.7F) && !array.bytes.empty()) {
    constexpr std::array<std::uint64_t, 10> bits{
        0, 1, 2, 3, 9, 0x7F7F'FFFF, 0x7FC0'0000, 0x7FFF'FFFF, 1ULL << 32U, ~0ULL};
    return {"poke", name, dice.below(array.bytes.size() / array.element_bytes()), pick(bits, dice)};
  }
  std::vector<std::size_t> sizes = array.shape.dimensions;
  if (dice.chance(0.3F)) sizes.resize(dice.below(3), 1);
  if (!sizes.empty()) sizes.front() = dice.below(sizes.front() + 3);
  return {"shape", name, sizes};
}

/// Runs a trainer with a fixture's run.toml, so that the fixture's checkpoint can be resumed.
void train_like(train::Trainer&& trainer, const io::Path& config, const io::Path& folder,
                std::map<std::string, options::Values> flags) {
  flags.insert({{"config", {config}},
                {"model-output-dir", {folder / "models"}},
                {"threads", {"1"}},
                {"resume", {"true"}}});
  options::apply_settings(trainer.options(), flags);
  accepts([&] { trainer.fit(RunContext::current()); });
}

void train_on_clicks(const io::Path& folder, const io::Path& transform) {
  const options::Values rows{fixture("format-2/rows.txt")};
  train_like(ctr::Trainer(), fixture("format-2/run.toml"), folder,
             {{"train-data-path", rows},
              {"valid-data-path", rows},
              {"transform", {transform}},
              {"max-steps", {"7"}}});
}

void score_clicks(const io::Path& folder, const io::Path& model, const io::Path& rows) {
  accepts([&] {
    io::ArrayFileReader file(model);
    const ctr::FrozenModel frozen(file);
    ctr::export_onnx(file, folder / "model.onnx");
  });
  ctr::InferOptions options;
  options.model_path = model;
  options.data_paths = {rows};
  options.output_path = folder / "out";
  accepts([&] { ctr::infer(cluster(), options); });
}

void train_on_graph(const io::Path& folder, const io::Path& set, const io::Path& graph) {
  train_like(gnn::Trainer(), fixture(set / "run.toml"), folder,
             {{"graph", {graph}}, {"max-steps", {"3"}}});
}

void score_graph(const io::Path& folder, const io::Path& model, const io::Path& graph) {
  const gnn::ScoreOptions options{
      .model_path = model, .graph_path = graph, .output_path = folder / "out"};
  accepts([&] { gnn::infer(cluster(), {options}); });
}

/// Copies the rest of the partition beside an edited file, and puts an edited part's digest into
/// the index so that the part is accepted.
void complete_partition(const io::Path& set, const io::Path& file, const std::string& digest) {
  const io::Path parts = file.parent_path();
  for (const auto& entry : std::filesystem::directory_iterator(fixture(set / "parts")))
    copy_file(entry, parts / entry.path().filename(), std::filesystem::copy_options::skip_existing);
  if (file.filename() != "part-0.h5") return;
  Contents index = original(set / "parts/index.h5");
  index.metadata["partition"]["part_digests"][0] = digest;
  index.write(parts / "index.h5");
}

}  // namespace

void run_stored(std::string_view input) {
  if (input.empty()) return;
  const io::Path name = input.substr(0, input.find('\n'));
  const Contents contents = edited(input);
  const test::TempFolder scratch;
  const io::Path& folder = scratch.path();
  const io::Path file = folder / name.parent_path().filename() / name.filename();
  const std::string digest = contents.write(file);
  const bool is_checkpoint = contents.format == io::kCheckpointFormat.name;
  const io::Path set = *name.begin();
  const io::Path model = fixture(set / "infer_model");

  if (contents.format == io::kTransformFormat.name) {
    train_on_clicks(folder, file);
  } else if (contents.format == io::kGraphFormat.name) {
    train_on_graph(folder, set, file);
    score_graph(folder, model, file);
    accepts([&] { gnn::partition_graph(cluster(), {file, folder / "parts", 2, {}}); });
  } else if (name.parent_path().filename() == "parts") {
    complete_partition(set, file, digest);
    train_on_graph(folder, set, file.parent_path());
    score_graph(folder, model, file.parent_path());
  } else if (name.string().starts_with("graph")) {
    score_graph(folder, file.parent_path(), fixture(set / "graph.h5"));
    if (is_checkpoint) train_on_graph(folder, set, fixture(set / "graph.h5"));
  } else if (is_checkpoint) {
    accepts([&] {
      train::freeze_model(
          {.quantize = ctr::quantized, .input = file, .output_dir = folder, .wants_int8 = true});
    });
    train_on_clicks(folder, fixture("format-2/transform.h5"));
  } else {
    const io::Path own_rows = fixture(name).replace_filename("rows.txt");
    score_clicks(folder, file, exists(own_rows) ? own_rows : fixture(set / "rows.txt"));
  }
}

std::string mutate_stored(std::string_view input, test::Dice& dice) {
  if (input.empty()) return "";
  // Most edits make the file invalid and would hide later ones, so only some earlier ones are kept.
  std::string result;
  for (const std::string_view line : split_at(input, "\n")) {
    if (result.empty() || (!line.empty() && dice.chance(0.4F))) result += fmt::format("{}\n", line);
  }
  return result + draw_edit(edited(result), dice).dump() + '\n';
}

}  // namespace rondo::fuzz
