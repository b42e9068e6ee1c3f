#include "rondo/graph/name_index.hpp"

#include "rondo/core/hash.hpp"

namespace rondo::graph {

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
  const std::string_view digits = id.ends_with(".0") ? id.substr(0, id.size() - 2) : id;
  if (digits.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  return digits == id ? find(std::string(id) + ".0") : find(digits);
}

}  // namespace rondo::graph
