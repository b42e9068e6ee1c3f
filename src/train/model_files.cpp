#include "train/model_files.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "train/progress.hpp"
#include "train/run_folder.hpp"

namespace rondo::train {
namespace {

namespace fs = std::filesystem;

/// Lists the members of a JSON object, one on each line. A nested object, or an array of objects,
/// continues on further lines with a deeper `indent`.
std::string describe_members(const io::Json& object, const std::string& indent) {
  std::string text;
  for (const auto& [key, value] : object.items()) {
    text += indent + key + ':';
    if (value.is_object()) {
      text += '\n' + describe_members(value, indent + "  ");
    } else if (value.is_array() && !value.empty() && value.front().is_object()) {
      text += '\n';
      for (const io::Json& element : value) text += fmt::format("{}  {}\n", indent, element.dump());
    } else {
      text += fmt::format(" {}\n", value.dump());
    }
  }
  return text;
}

std::string inspect_file(const io::Path& path) {
  const io::ArrayFileReader file(path);
  std::string text = fmt::format("{}: {}, format version {}, digest {} verified\n", file.origin(),
                                 file.format(), file.version(), file.digest());
  text += describe_members(file.metadata(), "  ");
  if (!file.arrays().empty()) text += "  arrays:\n";
  for (const auto& [name, shape] : file.arrays())
    text += fmt::format("    {:<44} {}\n", name, shape.describe());
  return text;
}

/// Unlike a resume, this does not fall back on an earlier checkpoint if the newest is damaged,
/// because that would silently score a different model.
std::unique_ptr<io::ArrayFileReader> open_newest(const RunFolder& folder,
                                                 const std::vector<std::size_t>& steps) {
  try {
    return std::make_unique<io::ArrayFileReader>(folder.checkpoint(steps.back()));
  } catch (const Error& error) {
    if (steps.size() == 1 || error.code() != ExitCode::bad_input) throw;
    throw bad_input("{}; move it away to fall back on {}", error.what(),
                    folder.checkpoint(steps[steps.size() - 2]).string());
  }
}

}  // namespace

std::unique_ptr<io::ArrayFileReader> open_model_file(const io::Path& path) {
  if (path.extension() == ".onnx")
    throw bad_input("{}: Rondo does not read ONNX; name the folder, or model.h5", path.string());
  if (!fs::is_directory(path)) return std::make_unique<io::ArrayFileReader>(path);
  const RunFolder folder(path);
  if (const std::vector<std::size_t> steps = folder.steps(); !steps.empty()) {
    auto newest = open_newest(folder, steps);
    const Progress progress = Progress::load(*newest);
    if (progress.model_step == progress.step) return newest;
    return std::make_unique<io::ArrayFileReader>(folder.checkpoint(progress.model_step));
  }
  if (!fs::exists(path / io::kFrozenName))
    throw bad_input("{}: holds neither a checkpoint nor a frozen model", path.string());
  return std::make_unique<io::ArrayFileReader>(path / io::kFrozenName);
}

std::unique_ptr<RootReader> open_model(const comm::Communicator& comm, const io::Path& path) {
  auto reader = std::make_unique<RootReader>(comm, [&] { return open_model_file(path); });
  log::info("using {}", reader->origin());
  return reader;
}

std::string inspect(const io::Path& path) {
  if (!fs::is_directory(path)) return inspect_file(path);
  std::vector<io::Path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    if (entry.path().extension() == ".h5") files.push_back(entry.path());
  }
  if (files.empty()) throw bad_input("{}: holds no .h5 file", path.string());
  std::ranges::sort(files);
  std::string text;
  for (const io::Path& file : files) text += inspect_file(file);
  return text;
}

}  // namespace rondo::train
