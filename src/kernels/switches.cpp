#include "kernels/switches.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdlib>
#include <sstream>

#include "core/error.hpp"

namespace rondo::kernels {
namespace {

/// The names are in the order of `Special`.
constexpr std::array kNames{"fixed_point",    "pruned_product",  "thin_product", "sparse_product",
                            "sparse_columns", "sparse_features", "grouped_sums", "cached_sums"};

std::bitset<kNames.size()> read_disabled() {
  const char* const variable = std::getenv("RONDO_DISABLE_KERNELS");
  std::istringstream names(variable != nullptr ? variable : "");
  std::bitset<kNames.size()> disabled;
  for (std::string name; std::getline(names, name, ',');) {
    const auto* const found = std::ranges::find(kNames, name);
    if (found == kNames.end()) {
      throw bad_input("RONDO_DISABLE_KERNELS: `{}` is not one of {}", name,
                      fmt::join(kNames, ", "));
    }
    disabled.set(found - kNames.begin());
  }
  return disabled;
}

}  // namespace

bool is_enabled(Special kernel) {
  static const auto disabled = read_disabled();
  return !disabled[static_cast<std::size_t>(kernel)];
}

}  // namespace rondo::kernels
