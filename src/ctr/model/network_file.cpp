#include "ctr/model/network_file.hpp"

#include <cctype>

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "io/cells.hpp"
#include "io/toml.hpp"

namespace rondo::ctr {
namespace {

/// These attributes are true or false, and all others are sizes.
constexpr std::array<std::string_view, 4> kSwitches{"batch_norm", "dropout", "exponential",
                                                    "numbers"};

bool is_switch(std::string_view key) { return std::ranges::count(kSwitches, key) > 0; }

/// A name becomes part of a path in a stored file.
bool is_valid_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  return name.size() <= 200 && std::ranges::all_of(split_at(name, "/"), [&](std::string_view part) {
           return !part.empty() && std::ranges::all_of(part, is_allowed);
         });
}

class NetworkReader {
 public:
  NetworkReader(const std::string& origin, ModelBuilder& model) : origin_(origin), model_(model) {}

  std::set<std::string> read(const toml::table& file) && {
    for (const auto& [key, node] : file) {
      if (key == "funnel") {
        model_.is_funnel = switch_of(node, "funnel");
      } else if (key != "operations") {
        throw error_at(
            node, quote(key.str()) + " is no key of a network, which has operations and funnel");
      }
    }
    const toml::array* const list = file["operations"].as_array();
    if (list == nullptr || !list->is_array_of_tables()) {
      throw bad_input(
          R"({}: needs a list such as operations = [{{ name = "x", op = "embed", width = 10 }}, ...])",
          origin_);
    }
    for (const toml::node& entry : *list) read_operation(*entry.as_table());
    place_first_orders();
    return std::move(used_flags_);
  }

 private:
  std::string place_of(const toml::node& node) const {
    return fmt::format("{}:{}", origin_, node.source().begin.line);
  }
  Error error_at(const toml::node& node, const std::string& cause) const {
    return bad_input("{}: {}{}", place_of(node), subject_, cause);
  }

  bool switch_of(const toml::node& node, std::string_view key) const {
    if (node.is_boolean()) return node.value_or(false);
    throw error_at(node, fmt::format("{} is true or false{}", key,
                                     key == "dropout" ? ", and --dropout gives the rate" : ""));
  }

  /// Reads a whole number, a list of them, or the name of a flag that has them.
  std::vector<std::size_t> sizes_of(const toml::node& node, std::string_view key) {
    const ModelOptions& options = model_.options;
    const std::map<std::string, std::vector<std::size_t>> flags{
        {"embedding-size", {options.embedding_size}},
        {"hidden", options.hidden},
        {"cross-layers", {options.cross_layers}},
        {"bottom", options.bottom}};
    if (const auto flag = flags.find(node.value_or<std::string>("")); flag != flags.end()) {
      used_flags_.insert(flag->first);
      return flag->second;
    }
    const auto size_of = [&](const toml::node& one) {
      if (one.is_integer() && one.value_or<std::int64_t>(0) >= 0)
        return one.value_or<std::size_t>(0);
      throw error_at(
          one,
          fmt::format(
              R"({} takes whole numbers, or a flag: "embedding-size", "hidden", "cross-layers" or "bottom")",
              quote(key)));
    };
    if (!node.is_array()) return {size_of(node)};
    std::vector<std::size_t> sizes;
    for (const toml::node& element : *node.as_array()) sizes.push_back(size_of(element));
    return sizes;
  }

  std::vector<std::string> names_of(const toml::node& node, std::string_view key) const {
    const auto name_of = [&](const toml::node& one) {
      if (one.is_string()) return one.value_or<std::string>("");
      throw error_at(one, fmt::format("{} takes names in quotes", key));
    };
    if (!node.is_array()) return {name_of(node)};
    std::vector<std::string> names;
    for (const toml::node& element : *node.as_array()) names.push_back(name_of(element));
    return names;
  }

  void read_operation(const toml::table& entry) {
    nn::OpSpec op{.op = to_lower(entry["op"].value_or<std::string>("")),
                  .name = entry["name"].value_or<std::string>(""),
                  .origin = place_of(entry)};
    subject_.clear();
    if (!is_valid_name(op.name))
      throw error_at(entry, "an operation needs a name of letters, digits, _ and -");
    subject_ = fmt::format("operation {}: ", quote(op.name));
    if (op.op.empty()) throw error_at(entry, R"(it needs its kind, as in op = "dense")");
    if (last_layers_.contains(op.name))
      throw error_at(entry, "an earlier operation has the same name");
    std::vector<std::size_t> widths;
    for (const auto& [written, node] : entry) {
      const std::string key = replace_all(to_lower(written.str()), "-", "_");
      if (key == "inputs" || key == "input") {
        op.inputs = names_of(node, key);
      } else if (key == "columns") {
        op.columns = names_of(node, key);
      } else if (is_switch(key)) {
        op.attributes[key] = switch_of(node, key) ? 1 : 0;
      } else if (key == "widths" && op.op == "mlp") {
        widths = sizes_of(node, key);
      } else if (written != "name" && written != "op") {
        const std::vector<std::size_t> sizes = sizes_of(node, key);
        if (sizes.size() != 1) throw error_at(node, quote(key) + " takes one number");
        op.attributes[key] = sizes.front();
      }
    }
    for (std::string& input : op.inputs) {
      if (last_layers_.contains(input)) input = last_layers_.at(input);
    }
    if (op.op == "mlp") return add_mlp(entry, std::move(op), widths);
    model_.add(std::move(op));
  }

  /// An `mlp` stands for several layers, and its name for the last of them.
  void add_mlp(const toml::table& entry, nn::OpSpec op, std::span<const std::size_t> widths) {
    const auto norm = op.attributes.extract("batch_norm");
    if (!norm) used_flags_.insert("batch-norm");
    if (op.inputs.size() != 1 || widths.empty() || widths.size() > nn::kMaxLayers ||
        !op.attributes.empty() || !op.columns.empty()) {
      throw error_at(
          entry,
          fmt::format(
              "an mlp takes one input, `widths` with 1 to {} numbers, and perhaps `batch_norm`",
              nn::kMaxLayers));
    }
    const std::size_t first = model_.operations.size();
    last_layers_[op.name] = model_.layers(op.name + "/layer", op.inputs.front(), widths,
                                          norm ? norm.mapped() != 0 : model_.options.batch_norm);
    for (nn::OpSpec& layer : std::span(model_.operations).subspan(first)) layer.origin = op.origin;
    if (model_.operations.size() > nn::kMaxOps)
      throw error_at(entry, fmt::format("a network has at most {} operations", nn::kMaxOps));
  }

  /// Gives each `first_order` that names no column of the table the next one that is free.
  void place_first_orders() {
    const auto is_unplaced = [](const nn::OpSpec& op) {
      return op.op == "first_order" && !op.attributes.contains("column");
    };
    std::size_t end = 0;
    for (nn::OpSpec op : model_.operations) {
      if (op.op == "embed" || op.op == "attend")
        end = std::max(end, op.attributes["column"] + op.attributes["width"]);
      if (op.op == "first_order" && !is_unplaced(op))
        end = std::max(end, op.attributes["column"] + 1);
    }
    for (nn::OpSpec& op : model_.operations) {
      if (is_unplaced(op)) op.attributes["column"] = end++;
    }
  }

  const std::string& origin_;
  ModelBuilder& model_;
  std::string subject_;  // It names the current operation, for messages.
  std::map<std::string, std::string> last_layers_;
  std::set<std::string> used_flags_;
};

std::string list_of(const std::vector<std::string>& names) {
  std::vector<std::string> literals(names.size());
  std::ranges::transform(names, literals.begin(), io::toml_string);
  return fmt::format("[{}]", fmt::join(literals, ", "));
}

}  // namespace

std::set<std::string> read_network(std::string_view text, const std::string& origin,
                                   ModelBuilder& model) {
  io::check_toml_keys(text, origin);
  toml::table file;
  try {
    file = toml::parse(text.substr(io::start_of_text(text, origin)));
  } catch (const toml::parse_error& error) {
    throw bad_input("{}:{}: {}", origin, error.source().begin.line, error.description());
  }
  return NetworkReader(origin, model).read(file);
}

std::string network_text(const ModelSpec& spec) {
  std::string text =
      "# Edit this network, and train it with `rondo ctr train --network THIS_FILE`.\n";
  if (spec.is_funnel) text += "funnel = true\n";
  text += "operations = [\n";
  for (const nn::OpSpec& op : spec.operations) {
    text +=
        fmt::format("  {{ name = {}, op = {}", io::toml_string(op.name), io::toml_string(op.op));
    if (!op.inputs.empty()) text += ", inputs = " + list_of(op.inputs);
    if (!op.columns.empty()) text += ", columns = " + list_of(op.columns);
    for (const auto& [key, value] : op.attributes) {
      text += is_switch(key) ? fmt::format(", {} = {}", key, value != 0)
                             : fmt::format(", {} = {}", key, value);
    }
    text += " },\n";
  }
  return text + "]\n";
}

}  // namespace rondo::ctr
