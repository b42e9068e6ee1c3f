// Declares the JSON type, whose definition is in <nlohmann/json.hpp>, and makes its conversions to
// integers strict. Every file that uses the library must include this header, so that all agree.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

#include <nlohmann/json_fwd.hpp>

namespace rondo::io {

using Json = nlohmann::json;

template <class T>
concept JsonInteger = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

}  // namespace rondo::io

/// By default the library casts any number to the requested integer type. That silently changes 2.5
/// and a size of -1, and is undefined for 1e30. This serializer throws a `type_error` instead.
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
    // A long double holds every 64-bit integer and every double exactly.
    static_assert(std::numeric_limits<long double>::digits >= 64);
    using Limits = std::numeric_limits<Integer>;
    const auto number = json.template get<long double>();
    if (!json.is_number() || number != std::trunc(number) || number < Limits::min() ||
        number > Limits::max())
      throw Json::type_error::create(302, json.dump() + " is not a whole number in range", &json);
    value = static_cast<Integer>(number);
  }
};
