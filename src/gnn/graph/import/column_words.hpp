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

  /// Whether the two names stand for the same kind of node in two roles, as `user1` and `user2`,
  /// `user_id` and `friend_id`, or `citing` and `cited` do.
  bool has_kind_of(const ColumnWords& other) const;

 private:
  std::vector<std::string> words_;  // Those of the subject.
  bool is_id_ = false;
  std::optional<std::size_t> end_;
};

/// Whether two names differ at most in letter case, punctuation and a plural ending.
bool is_same_noun(std::string_view one, std::string_view other);

}  // namespace rondo::gnn
