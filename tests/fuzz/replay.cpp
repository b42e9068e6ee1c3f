// Runs the targets on their seeds, which include each input that once showed a fault.
//
//     fuzz_replay                   runs all targets on all seeds
//     fuzz_replay TARGET FILE...    runs one on these files, and shows Rondo's messages
#include "core/log.hpp"
#include "targets.hpp"

int main(int argc, char** argv) try {
  using namespace rondo;
  log::set_enabled(argc > 1);
  std::size_t count = 0;
  for (const fuzz::Target& target : fuzz::targets()) {
    std::vector<io::Path> paths;
    if (argc == 1) {
      paths.assign(std::filesystem::directory_iterator(RONDO_SEEDS / io::Path(target.name)), {});
    } else if (target.name == argv[1]) {
      paths.assign(argv + 2, argv + argc);
    }
    for (const io::Path& path : paths) {
      log::from_any_rank(path.string());
      const io::File file = io::File::open(path);
      target.run(file.read_text(0, file.size()));
      ++count;
    }
  }
  return count > 0 ? 0 : 1;
} catch (const std::exception& error) {
  rondo::log::from_any_rank(error.what());
  return 1;
}
