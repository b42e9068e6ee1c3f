#include "train/precision.hpp"

#include <algorithm>

#include "comm/collectives.hpp"
#include "core/log.hpp"

namespace rondo::train {

Precision choose_precision(const comm::Communicator& comm, kernels::Device& device,
                           std::optional<Precision> wanted, JobSize size,
                           kernels::Bf16Support enough) {
  using kernels::Bf16Support;
  const Bf16Support support = std::ranges::min(
      comm::all_gather(comm, device.is_cpu() ? kernels::bf16_support() : Bf16Support::native));
  const bool is_large = std::ranges::max(comm::all_gather(comm, size)) == JobSize::large;
  const bool is_faster = support >= enough;
  const Precision precision =
      wanted.value_or(is_faster && is_large ? Precision::bf16 : Precision::fp32);

  std::string_view remark;
  if (precision == Precision::bf16 &&
      (support == Bf16Support::fixed_point || support == Bf16Support::wide_fixed_point)) {
    remark = ", which multiplies it as 16-bit integers";
  } else if (!wanted && is_faster && !is_large) {
    remark = ", since the job is too small to gain from bf16";
  }
  log::info("precision {}, on {}{}", name_of(precision),
            device.is_cpu() ? kernels::instruction_set() : "the GPU", remark);
  if (precision == Precision::bf16 && support == Bf16Support::widened) {
    log::warning("this processor has no bf16; it is emulated, and slower than fp32");
  }
  return precision;
}

}  // namespace rondo::train
