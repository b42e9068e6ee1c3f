#include "binding/copy_model.hpp"

#include "core/stop.hpp"
#include "ctr/data/schema_choice.hpp"
#include "io/run_files.hpp"
#include "train/model_files.hpp"
#include "train/progress.hpp"
#include "train/run_folder.hpp"

namespace rondo::binding {
namespace {

namespace fs = std::filesystem;

void copy_whole(const io::Path& from, const io::Path& to) {
  constexpr std::size_t block_bytes = 8U << 20U;
  const io::File source = io::File::open(from);
  io::AtomicPath path(to);
  const io::File target = io::File::open_to_update(path.temporary());
  for (std::size_t at = 0, size = source.size(); at < size; at += block_bytes) {
    stop::check();
    const std::string block = source.read_text(at, std::min(block_bytes, size - at));
    target.write(at, std::as_bytes(std::span(block)));
  }
  path.commit();
}

void copy_frozen(const io::ArrayFileReader& model, const io::Path& folder) {
  const io::Path path = folder / io::kFrozenName;
  if (!train::RunFolder(folder).steps().empty() ||
      exists(io::Path(path).replace_extension(".onnx")))
    throw bad_input("{}: holds a run or an export of another model; choose another folder",
                    folder.string());
  io::check_outputs(std::vector<io::Output>{{path, io::FileKind::model}});
  io::create_folder(folder);
  copy_whole(model.origin(), path);
}

/// `run` is the folder of the checkpoint's run, or empty if the checkpoint was named alone.
void copy_run(const io::ArrayFileReader& model, const io::Path& run, const io::Path& target) {
  const auto has = [&](std::string_view name) {
    return !run.empty() && is_regular_file(run / name);
  };
  if (exists(target / io::kFrozenName)) {
    throw bad_input(
        "{}: holds a frozen model, which a server would go on loading; choose another folder",
        target.string());
  }
  const train::RunFolder source(run);
  train::RunFolder folder(target);
  folder.refuse_foreign_files();
  folder.lock(/*is_restart=*/false);
  const std::size_t step = train::Progress::load(model).step;
  const std::string settings =
      has(io::kSettingsName) ? source.settings() : fmt::format("{}\n", io::kSettingsMark);
  folder.open(settings, /*replaces_earlier_run=*/true, step, [&](const io::Path& path) {
    if (!has(ctr::kSchemaName)) return;
    const io::File schema = io::File::open(run / ctr::kSchemaName);
    ctr::write_schema(path, schema.read_text(0, schema.size()));
  });
  for (const std::string_view name : {io::kTextLogName, io::kRunLogName}) {
    if (has(name)) copy_whole(run / name, folder.path_to_write(name));
  }
  copy_whole(model.origin(), folder.path_to_write(step));
  // Step 0, which may be the best of a warm start, replaces no earlier run without a later step.
  const std::size_t last = step == 0 && !run.empty() ? source.steps().back() : step;
  if (last != step) copy_whole(source.checkpoint(last), folder.path_to_write(last));
  folder.commit_checkpoint(last);
  if (folder.keeps_earlier_run())
    throw bad_input("{}: a model that has taken no step cannot replace a run", target.string());
}

}  // namespace

void declare(options::OptionSet& options, CopyOptions& copy) {
  options.path("model-path", copy.model_path, "The model").required();
  options.path("output-dir", copy.output_dir, "The folder to write").required();
  options.toggle("overwrite", copy.overwrite, "Replace an earlier model");
}

void copy_model(const CopyOptions& options) {
  const io::Path& folder = options.output_dir;
  const auto model = train::open_model_file(options.model_path);
  model->visit_section("model", [](const io::Json&) {});  // This throws unless it holds a model.
  const bool is_taken =
      !train::RunFolder(folder).steps().empty() || exists(folder / io::kFrozenName);
  if (is_taken && !options.overwrite) {
    if (train::open_model_file(folder)->digest() == model->digest()) return;
    throw bad_input("{}: holds another model; pass overwrite=True to replace it", folder.string());
  }
  if (model->format() == io::kModelFormat.name) return copy_frozen(*model, folder);
  copy_run(*model, fs::is_directory(options.model_path) ? options.model_path : "", folder);
}

}  // namespace rondo::binding
