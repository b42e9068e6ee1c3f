// The JSON type, declared without its definition, which is in <nlohmann/json.hpp>. Every file that
// uses the library must see this header, because it changes how integers are read.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <utility>

#include <nlohmann/json_fwd.hpp>

namespace rondo::io {

using Json = nlohmann::json;

template <class T>
concept JsonInteger = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

}  // namespace rondo::io

/// By itself, the library casts any number to the integer type that was asked for. That silently
/// changes 2.5, and -1 as a size, and it is undefined for 1e30. This throws its `type_error`
/// instead.
template <rondo::io::JsonInteger Integer>
struct nlohmann::adl_serializer<Integer, void> {
  template <class Json>
  static void to_json(Json& json, Integer value) {
    if constexpr (std::signed_integral<Integer>) {
      json = Json::value_t::number_integer;
      json.template get_ref<std::int64_t&>() = value;
    } else {
      json = Json::value_t::number_unsigned;
      json.template get_ref<std::uint64_t&>() = value;
    }
  }

  template <class Json>
  static void from_json(const Json& json, Integer& value) {
    using Limits = std::numeric_limits<Integer>;
    const auto take = [&](auto number, bool fits) {
      if (!fits)
        throw Json::type_error::create(302, json.dump() + " is not a whole number in range", &json);
      value = static_cast<Integer>(number);
    };
    if (json.is_number_unsigned()) {
      const auto number = json.template get_ref<const std::uint64_t&>();
      take(number, std::in_range<Integer>(number));
    } else if (json.is_number_integer()) {
      const auto number = json.template get_ref<const std::int64_t&>();
      take(number, std::in_range<Integer>(number));
    } else {
      const auto number = json.template get<double>();
      take(number, number == std::trunc(number) && number >= static_cast<double>(Limits::min()) &&
                       number < std::ldexp(1.0, Limits::digits));
    }
  }
};
