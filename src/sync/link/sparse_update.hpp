// Values for some of a model's weights, and their encoding in the messages between sites.
//
// A message is a sequence of updates. Each is encoded as: its part, its number of rows, its values
// in the codec's form, its number of ids, and for each id the gap since the previous one. All but
// the values are unsigned LEB128 integers. Checkpoints store such messages, so the form is fixed.
#pragma once

#include <functional>

#include "core/id_set.hpp"
#include "core/wire.hpp"
#include "sync/codec.hpp"

namespace rondo::sync {

/// A part of a model is an embedding table, or the dense weights, which count as a table that is
/// one value wide.
struct PartShape {
  static auto fields(auto& self) { return std::tie(self.rows, self.width); }
  bool operator==(const PartShape&) const = default;

  std::size_t rows = 0;
  std::size_t width = 1;
};

/// Holds values for some rows of one part of a model.
struct SparseUpdate {
  static constexpr std::size_t kDense = 0;

  std::size_t part = kDense;  ///< The model's table t is part t + 1.
  std::size_t width = 1;
  std::vector<RowId> ids{};     ///< They ascend. If there are none, the rows are 0, 1, 2 and so on.
  std::vector<float> values{};  ///< The shape is [rows, width].

  std::size_t rows() const { return values.size() / width; }
  RowId id(std::size_t row) const { return ids.empty() ? static_cast<RowId>(row) : ids[row]; }
};

/// Returns how many of these rows make up the fraction `share`, rounded up.
std::size_t top_count(std::size_t rows, double share);
/// Drops all rows of an update but the `count` with the largest norms.
void keep_largest(SparseUpdate& update, std::size_t count);

/// Encodes an update at the end of `message`.
void pack(const SparseUpdate& update, const Codec& codec, Bytes& message);
/// Does the same. If the codec `keeps_largest`, it first drops all but the fraction `top_share` of
/// the rows.
void pack_largest(SparseUpdate update, const Codec& codec, double top_share, Bytes& message);

/// Decodes each update of a message, and passes it to `visit`, which may take it over. Throws
/// `bad_input` if the message is malformed, or does not fit the parts.
void for_each_update(std::span<const std::byte> message, std::span<const PartShape> parts,
                     const Codec& codec, const std::function<void(SparseUpdate&)>& visit);

}  // namespace rondo::sync
