// Lists of the things that are chosen by name, such as operations, objectives and models.
//
// An entry registers itself, with a constant in the header that defines it:
//
//     inline const Registration<Codec> kFp24{{.name = "fp24", ...}};
//
// One source file of the module includes all such headers, so adding an entry takes a new header
// and one #include there. The lists are complete before `main` starts, and never change afterwards.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace rondo {

template <class Entry>
class Registration {
 public:
  explicit Registration(const Entry& entry) { entries().push_back(entry); }

  static std::span<const Entry> all() { return entries(); }

 private:
  static std::vector<Entry>& entries() {
    static std::vector<Entry> list;
    return list;
  }
};

/// Returns the entry with this name, or throws. `noun` says what the entries are, as in "model".
template <class Entry>
const Entry& find_named(std::span<const Entry> entries, std::string_view name,
                        std::string_view noun) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found == entries.end()) throw bad_input("this Rondo has no {} {}", noun, quote(name));
  return *found;
}

}  // namespace rondo
