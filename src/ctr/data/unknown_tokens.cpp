#include "ctr/data/unknown_tokens.hpp"

#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::ctr {

void UnknownTokens::add(const Batch& batch) {
  const InputShape& shape = transform_.shape();
  for (std::size_t i = 0; i < batch.size() && !counts_.empty(); ++i) {
    if (batch.is_bad(i)) continue;
    for (std::size_t field = 0; field < shape.fields(); ++field) {
      const std::span<const RowId> ids =
          field < shape.singles ? batch.ids.span().subspan(i * shape.singles + field, 1)
                                : batch.bag(i, field - shape.singles);
      counts_[2 * field] += ids.size();
      counts_[2 * field + 1] += std::ranges::count(ids, transform_.rare_row(field));
    }
  }
}

void UnknownTokens::warn(const ClickLog& log) && {
  constexpr double fewest_tokens = 20;
  constexpr double suspicious_increase = 0.25;
  log.world().sum(counts_);
  const std::vector<std::string> names = transform_.field_names();
  for (std::size_t field = 0; field < counts_.size() / 2; ++field) {
    const auto tokens = static_cast<double>(counts_[2 * field]);
    const double now = static_cast<double>(counts_[2 * field + 1]) / tokens;
    const double before = transform_.rare_shares()[field];
    if (tokens < fewest_tokens || now < before + suspicious_increase) continue;
    log::warning(
        "{}: {:.0f}% of the tokens in column {} are unknown to the model, against {:.0f}% in "
        "training; check that it is spelled as it was then",
        log.name(), 100 * now, quote(names[field]), 100 * before);
  }
}

}  // namespace rondo::ctr
