// Values out of JSON that anyone may have written. Each function throws if the value is of another
// kind. None recurses into one, as a copy or a dump would, since it may be nested without limit.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "io/json.hpp"
#include "report/run.hpp"

namespace rondo::report {

using io::Json;

inline void require(bool is_true) {
  if (!is_true) throw std::invalid_argument("a value is out of place");
}

/// Small enough that sums and products of such stay finite. Null, which is how JSON spells what is
/// not finite, gives `kNone`.
inline double number_of(const Json& json) {
  if (json.is_null()) return kNone;
  require(json.is_number() && std::abs(json.get<double>()) < 1e100);
  return json.get<double>();
}

/// A count, a weight or a time.
inline double amount_of(const Json& json) {
  const double amount = number_of(json);
  require(amount >= 0);
  return amount;
}

inline double share_of(const Json& json) {
  const double share = amount_of(json);
  require(share <= 1);
  return share;
}

inline const std::string& text_of(const Json& json) { return json.get_ref<const std::string&>(); }
inline const Json::object_t& object_of(const Json& json) {
  return json.get_ref<const Json::object_t&>();
}

/// `read(element)` for each element of an array of at most `most`.
template <class Read>
auto list_of(const Json& json, std::size_t most, const Read& read) {
  require(json.is_array() && json.size() <= most);
  std::vector<decltype(read(json))> list;
  for (const Json& element : json) list.push_back(read(element));
  return list;
}

}  // namespace rondo::report
