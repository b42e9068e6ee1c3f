#include "gnn/graph/name_index.hpp"

#include <cmath>

#include "core/hash.hpp"
#include "io/cells.hpp"

namespace rondo::gnn {

std::size_t NameIndex::slot_of(std::string_view name) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = hash_text(name) & mask;
  while (slots_[slot] != kEmpty && (*this)[slots_[slot]] != name) slot = (slot + 1) & mask;
  return slot;
}

std::uint32_t NameIndex::add(std::string_view name) {
  if (2 * size() >= slots_.size()) {
    slots_.assign(2 * slots_.size(), kEmpty);
    for (std::uint32_t number = 0; number < size(); ++number) {
      slots_[slot_of((*this)[number])] = number;
    }
  }
  std::uint32_t& number = slots_[slot_of(name)];
  if (number == kEmpty) {
    number = static_cast<std::uint32_t>(size());
    offsets_.push_back((text_ += name).size());
  }
  return number;
}

std::optional<std::uint32_t> NameIndex::find(std::string_view name) const {
  const std::uint32_t number = slots_[slot_of(name)];
  return number == kEmpty ? std::nullopt : std::optional(number);
}

std::optional<std::uint32_t> NameIndex::find_id(std::string_view id) const {
  if (const auto number = find(id)) return number;
  if (id.find_first_not_of("0123456789") == std::string_view::npos) {
    return find(std::string(id) + ".0");
  }
  const std::optional<std::string> digits = as_whole_number(id);
  return digits ? find(*digits) : std::nullopt;
}

std::optional<std::string> as_whole_number(std::string_view id) {
  if (!id.ends_with(".0") && id.find("e+") == std::string_view::npos) return std::nullopt;
  const io::Number real = io::parse_any_number(id);
  if (!real.problem.empty() || std::abs(real.value) > 1e15 || real.value != std::floor(real.value))
    return std::nullopt;
  return std::to_string(static_cast<std::int64_t>(real.value));
}

}  // namespace rondo::gnn
