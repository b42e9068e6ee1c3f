// The entry points that libFuzzer calls. The environment variable FUZZ_TARGET names the target.
#include "core/log.hpp"
#include "targets.hpp"

namespace {

const rondo::fuzz::Target& chosen_target() {
  using namespace rondo;
  const char* const name = std::getenv("FUZZ_TARGET");
  for (const fuzz::Target& target : fuzz::targets()) {
    if (name != nullptr && target.name == name) return target;
  }
  throw bad_input("FUZZ_TARGET must name a folder of tests/fuzz/seeds");
}

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  rondo::log::set_enabled(false);
  chosen_target().run({data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  if (chosen_target().mutate == nullptr) return LLVMFuzzerMutate(data, size, most);
  rondo::test::Dice dice(seed);
  const std::string input = chosen_target().mutate({data, size}, dice);
  return input.size() > most ? size : input.copy(data, most);
}
