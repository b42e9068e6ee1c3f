// A hash table that numbers distinct strings, such as node ids, in order of arrival. It uses open
// addressing and stores the strings end to end, so each takes only about 20 bytes beyond its text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rondo::gnn {

class NameIndex {
 public:
  std::size_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](std::size_t number) const {
    return std::string_view(text_).substr(offsets_[number],
                                          offsets_[number + 1] - offsets_[number]);
  }
  const std::string& text() const { return text_; }
  const std::vector<std::uint64_t>& offsets() const { return offsets_; }

  /// Returns the name's number. A new name gets the next one.
  std::uint32_t add(std::string_view name);
  std::optional<std::uint32_t> find(std::string_view name) const;
  /// Works like `find`, but "12" and "12.0" match each other, since pandas writes an id column
  /// either way.
  std::optional<std::uint32_t> find_id(std::string_view id) const;

 private:
  static constexpr std::uint32_t kEmpty = ~std::uint32_t{0};

  /// Returns the name's slot, or the empty slot that it would take.
  std::size_t slot_of(std::string_view name) const;

  std::string text_;
  std::vector<std::uint64_t> offsets_{0};
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(16, kEmpty);
};

/// Returns the digits of an id that was printed as a real number, as pandas prints 12.0, and R or
/// NumPy 1e+05. A spreadsheet's 1.23E+11 does not count, since it has lost digits.
std::optional<std::string> as_whole_number(std::string_view id);

}  // namespace rondo::gnn
