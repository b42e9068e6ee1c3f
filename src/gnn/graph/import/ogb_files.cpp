#include "gnn/graph/import/ogb_files.hpp"

#include <algorithm>
#include <filesystem>

#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::gnn {
namespace {

namespace fs = std::filesystem;

/// The names, without extensions, of the files that hold the graph itself.
const std::set<std::string_view> kEssential{
    "edge", "node-feat", "node-label", "node_feat", "edge_index_dict",
    "data", "train",     "valid",      "val",       "test"};
/// These repeat what other files say. The reader deals with a pickled split itself.
const std::set<std::string_view> kRedundant{"", "edge_reltype", "nodetype-has-label",
                                            "nodetype-has-split", "split_dict"};

/// The file's name up to its first dot, which is empty for a hidden file.
std::string bare_name(const io::Path& path) {
  const std::string name = path.filename();
  return name.substr(0, name.find('.'));
}

}  // namespace

bool OgbFiles::has_csv(const io::Path& stem) {
  return fs::exists(stem.string() + ".csv") || fs::exists(stem.string() + ".csv.gz");
}

io::Path OgbFiles::take_csv(const io::Path& stem) {
  const io::Path plain = stem.string() + ".csv";
  const io::Path packed = stem.string() + ".csv.gz";
  if (exists(plain) && exists(packed)) {
    throw bad_input("{}: lies beside {}, and only one of them can be read; move the other away",
                    plain.string(), packed.filename().string());
  }
  return opened_.try_emplace(exists(plain) ? plain : packed).first->first;
}

OgbFiles::Rows OgbFiles::npz(const io::Path& path, const std::string& key, bool holds_pairs) {
  opened_[path].insert(key);
  return io::open_npy(path, {key, holds_pairs, scratch_dir_});
}

OgbFiles::Rows OgbFiles::optional_npz(const io::Path& path, const std::string& key) {
  if (!exists(path)) return nullptr;
  opened_.try_emplace(path);
  return std::ranges::count(io::npz_keys(path), key) > 0 ? npz(path, key) : nullptr;
}

void OgbFiles::check_unread(const io::Path& folder) const {
  // The layout nests two folders deep, and the limit keeps links from leading in circles.
  constexpr int deepest = 2;
  std::set<io::Path> files;
  for (fs::recursive_directory_iterator entry(folder,
                                              fs::directory_options::follow_directory_symlink);
       entry != fs::recursive_directory_iterator(); ++entry) {
    if (entry.depth() == deepest || bare_name(entry->path()).empty())
      entry.disable_recursion_pending();
    if (entry->is_regular_file()) files.insert(entry->path());
  }
  for (const io::Path& path : files) {
    const std::string name = bare_name(path);
    const bool has_usual_ending = path.filename() == name + ".csv" ||
                                  path.filename() == name + ".csv.gz" ||
                                  path.filename() == name + ".npz";
    if (opened_.contains(path)) {
      if (path.extension() == ".npz") check_unread_arrays(path);
    } else if (has_usual_ending && kEssential.contains(name)) {
      throw bad_input(
          "{}: would be left out, since it belongs to no node type, relation or split that the "
          "folder declares; declare or rename it, or move it away",
          path.string());
    } else if (!kRedundant.contains(name)) {
      log::warning("{} is not read", path.string());
    }
  }
}

void OgbFiles::check_unread_arrays(const io::Path& path) const {
  for (const std::string& key : io::npz_keys(path)) {
    if (opened_.at(path).contains(key)) continue;
    // Only this file has room for extras. The keys of the others are types or relations.
    if (path.filename() != "data.npz") {
      throw bad_input(
          "{}: its array {} would be left out, since the graph has nothing of that name",
          path.string(), quote(key));
    }
    log::warning("{}: its array {} is not read", path.string(), quote(key));
  }
}

}  // namespace rondo::gnn
