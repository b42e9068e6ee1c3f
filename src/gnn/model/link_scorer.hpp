// Scores links from the embeddings of their ends. One end, the anchor, is turned into a query, and
// a candidate for the other end scores the dot product of its embedding with that query. So many
// anchors are scored against many candidates by one matrix product.
//
//     dot        query = anchor
//     distmult   query = anchor ⊙ vector                   (Yang et al., 2015)
//     complex    the same product of complex numbers       (Trouillon et al., 2016)
//
// A directed relation within one type is asked in both directions, each with a vector of its own,
// as Lacroix, Usunier and Obozinski (2018) do. Between two types, only targets are asked for.
#pragma once

#include <optional>

#include "gnn/graph/link_split.hpp"
#include "gnn/model/model_spec.hpp"
#include "nn/op.hpp"

namespace rondo::gnn {

/// Returns how links are defined in these relations.
LinkRelations link_relations(const Schema& schema, std::vector<std::size_t> relations);

/// Asks for the nodes that are linked to an anchor.
struct Query {
  /// Its direction and relation. It is twice `Link::relation`, plus 1 if the anchor is a target.
  std::uint32_t kind;
  NodeId anchor;

  // NOLINTNEXTLINE(modernize-use-nullptr): The compiler compares the members with 0.
  auto operator<=>(const Query&) const = default;
};

class LinkScorer {
 public:
  /// Throws if the decoder does not suit the model's width.
  LinkScorer(const ModelSpec& spec, const Schema& schema);

  const LinkRelations& relations() const { return relations_; }
  const Relation& relation_of(const Link& link) const { return ends_[link.relation]; }
  std::size_t width() const { return width_; }
  std::size_t anchor_type(const Query& query) const {
    return query.kind % 2 == 0 ? ends_[query.kind / 2].source : ends_[query.kind / 2].target;
  }
  std::size_t answer_type(const Query& query) const { return anchor_type({query.kind ^ 1U, 0}); }
  /// Returns whether an anchor is no answer to its own query, although it has the answers' type.
  bool excludes_anchor(const Query& query) const {
    return !relations_.has_loops && anchor_type(query) == answer_type(query);
  }

  /// Returns the number of queries that a link answers.
  std::size_t directions(const Link& link) const {
    return relation_of(link).source == relation_of(link).target ? 2 : 1;
  }
  /// Calls `visit(query, answer)` for each of those.
  template <class Visit>
  void for_each_query(const Link& link, const Visit& visit) const {
    visit(Query{2 * link.relation, link.source}, link.target);
    if (directions(link) == 2)
      visit(Query{2 * link.relation + (relations_.is_symmetric ? 0 : 1), link.target}, link.source);
  }

  /// Returns the parameter that has a vector for each kind of query, unless the decoder needs none.
  std::optional<nn::Parameter> describe_vectors() const;
  /// Sets that parameter's values, which must lie in the host's memory and outlive their use.
  void set_vectors(MatrixView<const float> vectors) { vectors_ = vectors; }
  MatrixView<const float> vectors() const { return vectors_; }

  bool normalizes() const { return temperature_ > 0; }
  /// Turns a row of the network's output into an embedding, and returns the factor that did it.
  float normalize(float* row) const;
  void make_query(std::uint32_t kind, const float* anchor, float* query) const;
  /// Adds to the gradients of an anchor and of the vectors, given that of their query.
  void add_gradients(std::uint32_t kind, const float* anchor, const float* query_gradient,
                     float* anchor_gradient, MatrixView<float> vector_gradients) const;

 private:
  float scale() const { return normalizes() ? 1 / temperature_ : 1; }

  Decoder decoder_;
  float temperature_;
  std::size_t width_;
  LinkRelations relations_;
  std::vector<Relation> ends_;  // These are the predicted relations.
  MatrixView<const float> vectors_;
};

/// Returns the dot product of two rows.
float dot(const float* first, const float* second, std::size_t width);

}  // namespace rondo::gnn
