#include "ctr/train/token_dropout.hpp"

#include "core/parallel.hpp"

namespace rondo::ctr {

void TokenDropout::apply(Batch& batch, const table::Transform& transform, std::size_t step) const {
  if (strength == 0) return;
  const Random step_noise = noise.fork(step);
  const InputShape& shape = transform.shape();
  const std::vector<std::uint32_t>& counts = transform.record().token_counts;
  parallel_for(batch.size(), 256, [&](Range examples) {
    for (std::size_t example = examples.begin; example < examples.end; ++example) {
      const Random random = step_noise.fork(batch.positions[example]);
      std::size_t draws = 0;
      const auto drop = [&](std::size_t field, RowId& id) {
        const auto count = static_cast<double>(counts[id]);
        const bool is_dropped = random.uniform(draws++) * (strength + count) < strength;
        if (is_dropped && id != transform.rare_row(field))
          id = transform.rare_row(transform.owner_of(field));
      };
      for (std::size_t field = 0; field < shape.singles; ++field)
        drop(field, batch.ids[example * shape.singles + field]);
      for (std::size_t bag = 0; bag < batch.bags_per_row; ++bag) {
        const std::size_t* const offset = &batch.bag_offsets[example * batch.bags_per_row + bag];
        for (std::size_t i = offset[0]; i < offset[1]; ++i) drop(shape.singles + bag, batch.ids[i]);
      }
    }
  });
}

}  // namespace rondo::ctr
