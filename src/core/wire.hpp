// Turns values into bytes and back, for messages between programs that may run on different
// processors. Integers are unsigned LEB128, a double is its eight bytes in little-endian order, and
// a container is its size followed by its elements. A struct is its fields in order, which it lists
// in a function:
//
//     static auto fields(auto& self) { return std::tie(self.name, self.rows); }
//
// The reader trusts nothing. It allocates only for elements that it has read, and since no type
// contains itself, a message cannot make it recurse deeply.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "core/error.hpp"
#include "core/range.hpp"

namespace rondo {

using Bytes = std::vector<std::byte>;

namespace wire {

static_assert(std::endian::native == std::endian::little);

inline void require_well_formed(bool condition) {
  if (!condition) throw bad_input("a message between sites is malformed");
}

template <class T>
concept Struct = requires(T& value) {
  T::fields(value);
};

/// Appends values to a message.
class Writer {
 public:
  explicit Writer(Bytes& message) : message_(message) {}

  void write_raw(std::span<const std::byte> bytes) {
    message_.resize(message_.size() + bytes.size());
    std::ranges::copy(bytes, std::span(message_).last(bytes.size()).begin());
  }
  void write(std::unsigned_integral auto value) {
    auto number = static_cast<std::uint64_t>(value);
    for (; number >= 0x80; number >>= 7U)
      message_.push_back(static_cast<std::byte>(number | 0x80U));
    message_.push_back(static_cast<std::byte>(number));
  }
  void write(double value) { write_raw(std::as_bytes(std::span(&value, 1))); }
  void write(Range range) { write_all(range.begin, range.size()); }
  void write(const Bytes& bytes) {
    write(bytes.size());
    write_raw(bytes);
  }
  void write(const std::string& text) {
    write(text.size());
    write_raw(std::as_bytes(std::span(text)));
  }
  template <class T>
  void write(const std::vector<T>& values) {
    write(values.size());
    for (const T& value : values) write(value);
  }
  template <class T>
  void write(const std::map<std::string, T>& values) {
    write(values.size());
    for (const auto& [key, value] : values) write_all(key, value);
  }
  template <class T>
  void write(const std::optional<T>& value) {
    write(value.has_value());
    if (value) write(*value);
  }
  template <class... T>
  void write(const std::variant<T...>& value) {
    write(value.index());
    std::visit([&](const auto& held) { write(held); }, value);
  }
  template <Struct T>
  void write(const T& value) {
    std::apply([&](const auto&... field) { write_all(field...); }, T::fields(value));
  }

 private:
  void write_all(const auto&... values) { (write(values), ...); }

  Bytes& message_;
};

/// Takes values from the front of a message. Throws `bad_input` if it is malformed.
class Reader {
 public:
  explicit Reader(std::span<const std::byte> message) : rest_(message) {}

  bool is_at_end() const { return rest_.empty(); }

  std::span<const std::byte> read_raw(std::size_t size) {
    require_well_formed(size <= rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  std::uint64_t read_number(std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) {
    std::uint64_t number = 0;
    for (std::uint64_t shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      require_well_formed(shift < 64);
      byte = static_cast<std::uint64_t>(read_raw(1).front());
      number |= (byte & 0x7FU) << shift;
    }
    require_well_formed(number <= most);
    return number;
  }

  template <std::unsigned_integral T>
  void read(T& value) {
    value = static_cast<T>(read_number(std::numeric_limits<T>::max()));
  }
  void read(double& value) {
    std::ranges::copy(read_raw(sizeof value), std::as_writable_bytes(std::span(&value, 1)).begin());
  }
  void read(Range& range) {
    range.begin = read_number();
    range.end = range.begin + read_number(~range.begin);
  }
  void read(Bytes& bytes) {
    const std::span<const std::byte> raw = read_raw(read_number());
    bytes.assign(raw.begin(), raw.end());
  }
  void read(std::string& text) {
    const std::span<const std::byte> raw = read_raw(read_number());
    text.assign(reinterpret_cast<const char*>(raw.data()), raw.size());
  }
  template <class T>
  void read(std::vector<T>& values) {
    for (std::size_t left = read_number(rest_.size()); left > 0; --left)
      read(values.emplace_back());
  }
  template <class T>
  void read(std::map<std::string, T>& values) {
    for (std::size_t left = read_number(rest_.size()); left > 0; --left) {
      std::string key;
      read(key);
      require_well_formed(!values.contains(key));
      read(values[key]);
    }
  }
  template <class T>
  void read(std::optional<T>& value) {
    if (read_number(1) == 0) return;
    value = T{};
    read(*value);
  }
  template <class... T>
  void read(std::variant<T...>& value) {
    const std::size_t wanted = read_number(sizeof...(T) - 1);
    std::size_t index = 0;
    ((index++ == wanted ? read(std::get<T>(value = T{})) : void()), ...);
  }
  template <Struct T>
  void read(T& value) {
    std::apply([&](auto&... field) { (read(field), ...); }, T::fields(value));
  }

 private:
  std::span<const std::byte> rest_;
};

template <class T>
Bytes encode(const T& value) {
  Bytes message;
  Writer(message).write(value);
  return message;
}

/// Throws `bad_input` unless the whole message is one value of this type.
template <class T>
T decode(std::span<const std::byte> message) {
  T value{};
  Reader reader(message);
  reader.read(value);
  require_well_formed(reader.is_at_end());
  return value;
}

}  // namespace wire
}  // namespace rondo
