#include "gnn/graph/import/column_words.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <set>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "table/column_names.hpp"

namespace rondo::gnn {
namespace {

using Words = std::vector<std::string>;
using WordSet = std::set<std::string_view>;

const WordSet kIdWords{"id", "ids", "key", "no", "nr", "number", "idx", "index", "uuid", "token"};
const WordSet kSourceWords{"src", "source", "from", "fromnode", "head", "origin", "sender"};
const WordSet kTargetWords{"dst",  "target",      "to",       "tonode",   "tail",
                           "dest", "destination", "receiver", "recipient"};
/// These usually stand for "another of the same kind", whatever the other column is called.
const WordSet kPeerWords{"other",    "friend",   "neighbor",  "neighbour", "follower",
                         "followee", "followed", "following", "parent",    "child",
                         "related",  "similar",  "peer"};
/// These name a role or any node, and say nothing about its kind.
const WordSet kRoleWords{"node", "vertex", "one",   "first", "second",
                         "left", "right",  "start", "end"};

/// Splits a name at punctuation, at a capital after a small letter, and around digits.
Words split_words(std::string_view name) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; };
  Words words;
  unsigned char last = ' ';
  for (const unsigned char c : name) {
    if (is_letter(c)) {
      if (!is_letter(last) || (std::islower(last) != 0 && std::isupper(c) != 0))
        words.emplace_back();
      words.back() += static_cast<char>(std::tolower(c));
    }
    last = c;
  }
  return words;
}

/// Returns the verb in a word that names one of its parties: "pay" for payer and payee.
std::optional<std::string_view> verb_of(std::string_view word) {
  for (const std::string_view ending : {"er", "or", "ee", "ed", "ing"}) {
    if (word.ends_with(ending)) return word.substr(0, word.size() - ending.size());
  }
  return std::nullopt;
}

/// Whether the words are two parties of one verb, or two letters in a row such as u and v.
bool are_counterparts(std::string_view one, std::string_view other) {
  if (one.size() == 1 && other.size() == 1) return std::abs(one[0] - other[0]) == 1;
  return verb_of(one) && verb_of(one) == verb_of(other);
}

/// Returns the words that tell the kind of node, apart from those that both names have.
Words distinct_words(Words words, const Words& others) {
  std::erase_if(words, [&](const std::string& word) {
    return kPeerWords.contains(word) || kRoleWords.contains(word) ||
           std::ranges::count(others, word) > 0;
  });
  return words;
}

bool names_peer(const Words& words) {
  return std::ranges::any_of(words, [](const auto& word) { return kPeerWords.contains(word); });
}

}  // namespace

ColumnWords::ColumnWords(std::string_view name) {
  for (std::string& word : split_words(name)) {
    // "userid" is about users. That does not make it an id for sure, as "madrid" shows.
    constexpr std::size_t shortest_compound = 5;
    if (word.size() >= shortest_compound && word.ends_with("id")) word.resize(word.size() - 2);
    if (kIdWords.contains(word)) {
      is_id_ = true;
    } else if (kSourceWords.contains(word)) {
      end_ = 0;
    } else if (kTargetWords.contains(word)) {
      end_ = 1;
    } else {
      words_.push_back(std::move(word));
    }
  }
}

std::string ColumnWords::subject() const { return fmt::to_string(fmt::join(words_, "_")); }

bool ColumnWords::is_about(std::string_view type) const {
  return !words_.empty() && is_same_noun(subject(), type);
}

ColumnWords::Likeness ColumnWords::compare_kinds(const ColumnWords& other) const {
  const Words mine = distinct_words(words_, other.words_);
  const Words theirs = distinct_words(other.words_, words_);
  if (mine.empty() && theirs.empty()) return Likeness::same;
  if (mine.size() == 1 && theirs.size() == 1 && are_counterparts(mine[0], theirs[0]))
    return Likeness::same;
  if (!mine.empty() && !theirs.empty()) return Likeness::unknown;
  // A cited paper is a paper, but a product category is no product.
  const bool ends_alike =
      !words_.empty() && !other.words_.empty() && words_.back() == other.words_.back();
  return ends_alike || names_peer(mine.empty() ? words_ : other.words_) ? Likeness::probable
                                                                        : Likeness::unknown;
}

bool has_digits(std::string_view text) {
  return text.find_first_of("0123456789") != std::string_view::npos;
}

bool is_id_heading(std::string_view cell, std::string_view type) {
  if (has_digits(cell)) return false;
  // "Key West" and "NO" are ids, although they have words that mark a column of ids.
  const ColumnWords words(cell);
  const bool is_marked = cell.find('_') != std::string_view::npos || to_lower(cell).ends_with("id");
  return (words.is_id() && is_marked) || words.is_about(type);
}

bool is_same_noun(std::string_view one, std::string_view other) {
  std::string shorter = table::normalized_name(one);
  std::string longer = table::normalized_name(other);
  if (shorter.size() > longer.size()) std::swap(shorter, longer);
  if (longer == shorter || longer == shorter + "s" || longer == shorter + "es") return true;
  return shorter.ends_with('y') && longer == shorter.substr(0, shorter.size() - 1) + "ies";
}

}  // namespace rondo::gnn
