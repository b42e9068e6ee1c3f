// Reads what a column's name says about the nodes in it. The name is split into words, and the
// words that only mark an id or an end of an edge are set apart, so that `from_account_id` and
// `accountNo` are both about accounts.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rondo::gnn {

class ColumnWords {
 public:
  explicit ColumnWords(std::string_view name);

  /// Whether a word such as "id" or "key" marks the column as one of ids.
  bool is_id() const { return is_id_; }
  /// Returns 0 if the name marks the source of an edge, and 1 if it marks the target.
  std::optional<std::size_t> end() const { return end_; }
  /// Returns the other words, in lower case and joined by underscores.
  std::string subject() const;
  /// Whether those words are the name of this node type.
  bool is_about(std::string_view type) const;

  enum class Likeness {
    same,      ///< The names differ only in their roles, as `user1` and `user2` do.
    probable,  ///< One qualifies the other, as with `user_id` and `friend_id`.
    unknown,
  };
  /// Returns what two names say about whether their columns hold the same kind of node.
  Likeness compare_kinds(const ColumnWords& other) const;

 private:
  std::vector<std::string> words_;  // Those of the subject.
  bool is_id_ = false;
  std::optional<std::size_t> end_;
};

bool has_digits(std::string_view text);

/// Whether a cell of a row that may be the header names a column of ids, and is hardly an id
/// itself.
bool is_id_heading(std::string_view cell, std::string_view type);

/// Whether two names differ at most in letter case, punctuation and a plural ending.
bool is_same_noun(std::string_view one, std::string_view other);

}  // namespace rondo::gnn
