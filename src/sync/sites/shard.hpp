// What a site that takes local steps keeps for each embedding table (local_steps.cpp).
#pragma once

#include <array>

#include "core/ranked_set.hpp"
#include "sync/across_sites.hpp"

namespace rondo::sync {

/// Holds a rank's shard of a table, its base, and the slots in which the two may differ.
struct Shard {
  std::size_t part;  ///< This numbers the table in a `SparseUpdate`.
  store::ShardedTable& table;
  std::unique_ptr<store::ShardedTable> base =
      table.companion(site_array("base/" + table.shape().name));
  /// These slots have been updated since the last exchange was sent.
  RankedSet touched{table.own_weights().rows};
  /// These slots have updates that no applied exchange has carried yet.
  RankedSet unshared{table.own_weights().rows};
  /// These are the slots that were touched when the latest exchange was sent.
  std::vector<std::uint32_t> posted{};
  /// The backup of a merge has the weights of these slots.
  RankedSet backed_up{table.own_weights().rows};

  /// Returns the slots in which the weights differ from the base, or which are in `also`.
  std::vector<std::uint32_t> slots_off_base(std::span<const std::uint32_t> also) const {
    const MatrixView<float> own = table.own_weights();
    const MatrixView<float> agreed = base->own_weights();
    RankedSet slots(own.rows);
    slots.insert(also);
    for (std::uint32_t slot = 0; slot < own.rows; ++slot) {
      if (!std::equal(own.row(slot), own.row(slot) + own.columns, agreed.row(slot)))
        slots.insert(slot);
    }
    return slots.list();
  }

  /// Returns the weights in these ascending slots, or their differences from the base.
  SparseUpdate rows_in(std::span<const std::uint32_t> slots, bool subtracts_base) const {
    const MatrixView<float> own = table.own_weights();
    const MatrixView<float> agreed = base->own_weights();
    SparseUpdate update{part, own.columns, std::vector<RowId>(slots.size()),
                        std::vector<float>(slots.size() * own.columns)};
    for (std::size_t i = 0; i < slots.size(); ++i) {
      update.ids[i] = table.id_in(slots[i]);
      for (std::size_t j = 0; j < own.columns; ++j)
        update.values[i * own.columns + j] =
            own(slots[i], j) - (subtracts_base ? agreed(slots[i], j) : 0);
    }
    return update;
  }

  void set_row(std::uint32_t slot, const float* values) const {
    std::copy_n(values, table.shape().width, table.own_weights().row(slot));
  }

  /// Returns the two sets, each with the name of its array in a checkpoint.
  std::array<std::pair<std::string, RankedSet&>, 2> named_sets() {
    return {{{site_array("touched/" + table.shape().name), touched},
             {site_array("unshared/" + table.shape().name), unshared}}};
  }
};

}  // namespace rondo::sync
