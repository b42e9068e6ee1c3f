#include "gnn/train/links/link_inference.hpp"

#include <cmath>
#include <limits>

#include "gnn/graph/import/import.hpp"
#include "gnn/train/links/link_predictor.hpp"
#include "io/cells.hpp"
#include "table/table_writer.hpp"

namespace rondo::gnn {
namespace {

/// Writes scored links on rank 0. All of its functions are collective.
class LinkWriter {
 public:
  /// The links belong to `relations`. If those are several, a column names each link's.
  LinkWriter(LoadedModel& loaded, const io::Path& path, const std::vector<std::size_t>& relations)
      : loaded_(loaded), names_relation_(relations.size() > 1) {
    for (const std::size_t r : loaded.model.spec().relations) {
      const Relation& relation = schema_.relations[r];
      const bool is_unique = schema_.find_relations(relation.name, "").size() == 1;
      relation_names_.push_back(is_unique ? relation.name : schema_.full_name(relation));
    }
    table::OutputColumns columns{{{"source"}, {"target"}}, {"score"}};
    if (names_relation_)
      columns.texts.insert(columns.texts.begin() + 1, {"relation", /*stays_text=*/true});
    comm::on_root(world_, [&] {
      if (io::table_format_of(path) != io::TableFormat::lines) encoder_.emplace(path, columns);
      file_ = encoder_ ? table::TableWriter::open(*encoder_) : table::TableWriter::open_lines(path);
    });
  }

  /// Only rank 0's links are read.
  void write(std::span<const Link> links, std::span<const float> scores) {
    comm::on_root(world_, [&] {
      std::string bytes;
      for (std::size_t i = 0; i < links.size(); ++i) append(links[i], scores[i], bytes);
      file_->write(bytes);
    });
  }

  void commit() {
    comm::on_root(world_, [&] { file_->commit(); });
  }

 private:
  void append(const Link& link, float score, std::string& bytes) const {
    const Relation& relation = schema_.relations[loaded_.model.spec().relations[link.relation]];
    const std::string source = loaded_.names.at(relation.source)[link.source];
    const std::string target = loaded_.names.at(relation.target)[link.target];
    std::vector<std::string_view> texts{source, target};
    if (names_relation_) texts.insert(texts.begin() + 1, relation_names_[link.relation]);
    if (encoder_) return encoder_->append(bytes, texts, {&score, 1});
    for (const std::string_view text : texts) bytes += io::as_cell(text) + '\t';
    fmt::format_to(std::back_inserter(bytes), "{}\n", score);
  }

  LoadedModel& loaded_;
  const Schema& schema_ = loaded_.graph.schema;
  const comm::Communicator& world_ = loaded_.file.cluster().world;
  bool names_relation_;
  std::vector<std::string> relation_names_;
  std::optional<table::TableEncoder> encoder_;  // It is absent for lines.
  std::unique_ptr<table::TableWriter> file_;
};

/// Returns the predicted relations that --relation names, or else all of them.
std::vector<std::size_t> chosen_relations(const LoadedModel& loaded, const InferOptions& options) {
  std::vector<std::size_t> relations = loaded.model.spec().relations;
  if (options.relation.empty()) return relations;
  const std::vector<std::size_t> named =
      loaded.graph.schema.find_relations(options.relation, "--relation");
  std::erase_if(relations, [&](std::size_t r) { return std::ranges::count(named, r) == 0; });
  if (relations.empty())
    throw bad_input("--relation: the model does not predict {}", quote(options.relation));
  return relations;
}

std::uint32_t index_among(const std::vector<std::size_t>& predicted, std::size_t relation) {
  return static_cast<std::uint32_t>(std::ranges::find(predicted, relation) - predicted.begin());
}

/// Collective. Returns the ascending queries for the sources that --nodes lists, or for all.
std::vector<Query> source_queries(LoadedModel& loaded, const InferOptions& options,
                                  const std::vector<std::size_t>& relations) {
  const Schema& schema = loaded.graph.schema;
  std::vector<Query> queries;
  std::vector<NodeId> sources;
  std::optional<std::size_t> type;
  for (const std::size_t r : relations) {
    if (type != schema.relations[r].source) {
      if (type && !options.nodes_path.empty())
        throw bad_input(
            "--nodes: the model's links start at several node types; choose one with --relation");
      type = schema.relations[r].source;
      sources = loaded.choose_nodes(options.nodes_path, *type);
    }
    for (const NodeId node : sources)
      queries.push_back({2 * index_among(loaded.model.spec().relations, r), node});
  }
  std::ranges::sort(queries);
  queries.erase(std::unique(queries.begin(), queries.end()), queries.end());
  return queries;
}

struct Candidate {
  float score = -std::numeric_limits<float>::infinity();
  NodeId node = 0;

  /// The better candidate comes first.
  bool operator<(const Candidate& other) const {
    return score > other.score || (score == other.score && node < other.node);
  }
};

/// Keeps the best candidates in `best`, which is a heap with the worst of them on top.
void keep_best(std::span<const float> scores, std::span<const NodeId> nodes,
               std::span<Candidate> best) {
  for (std::size_t j = 0; j < scores.size(); ++j) {
    const Candidate candidate{scores[j], nodes[j]};
    if (!(candidate < best.front())) continue;
    std::pop_heap(best.begin(), best.end());
    best.back() = candidate;
    std::push_heap(best.begin(), best.end());
  }
}

}  // namespace

void score_pairs(LoadedModel& loaded, const InferOptions& options) {
  constexpr std::size_t pairs_at_once = std::size_t{1} << 16U;
  const comm::Communicator& world = loaded.file.cluster().world;
  const std::vector<std::size_t> relations = chosen_relations(loaded, options);
  io::Spool<Link> pairs(loaded.storage.budget() ? loaded.storage.scratch_folder()
                                                : std::filesystem::temp_directory_path());
  comm::on_root(world, [&] {
    read_pairs(
        options.pairs_path, loaded.graph.schema, relations,
        [&](std::size_t type) { return loaded.names.at(type).index(); },
        [&](std::size_t r, NodeId source, NodeId target) {
          pairs.push_back({index_among(loaded.model.spec().relations, r), source, target});
        });
    if (pairs.size() == 0)
      throw bad_input("{}: the file lists no pair", options.pairs_path.string());
  });
  LinkWriter writer(loaded, options.output_path, relations);
  LinkPredictor predictor(loaded.model, loaded.graph, Periods::kAfterAll);
  std::vector<Link> links;
  for (std::size_t first = 0, count = comm::broadcast(world, pairs.size()); first < count;
       first += pairs_at_once) {
    comm::on_root(world, [&] {
      pairs.read(Range{first, std::min(count, first + pairs_at_once)}, links);
    });
    comm::broadcast_all(world, links);
    writer.write(links, predictor.score(links));
  }
  writer.commit();
}

void recommend_links(LoadedModel& loaded, const InferOptions& options) {
  if (io::table_format_of(options.output_path) == io::TableFormat::npy)
    throw bad_input("{}: a .npy file holds no ids; write the links to .csv or .parquet",
                    options.output_path.string());
  const comm::Communicator& world = loaded.file.cluster().world;
  const std::vector<std::size_t> relations = chosen_relations(loaded, options);
  const std::vector<Query> queries = source_queries(loaded, options, relations);
  LinkWriter writer(loaded, options.output_path, relations);
  LinkPredictor predictor(loaded.model, loaded.graph, Periods::kAfterAll);

  const std::size_t k = std::min(options.top_k, loaded.graph.schema.total_nodes());
  const std::size_t round_size = std::clamp<std::size_t>((std::size_t{1} << 17U) / k, 1, 4096);
  std::vector<Candidate> best(round_size * k);
  std::size_t first = 0;  // It is the current round's first query.
  const auto best_of = [&](std::size_t i) { return std::span(best).subspan(i * k, k); };
  const auto write_round = [&](Range round) {
    // Rank 0 merges each other rank's candidates into its own.
    const std::span<const Candidate> mine =
        std::span(best).first(world.is_root() ? 0 : round.size() * k);
    comm::stream_to_root(world, std::as_bytes(mine), [&](std::span<const std::byte> bytes) {
      const auto* const others = reinterpret_cast<const Candidate*>(bytes.data());
      for (std::size_t j = 0; j < bytes.size() / sizeof(Candidate); ++j)
        keep_best({&others[j].score, 1}, {&others[j].node, 1}, best_of(j / k));
    });
    std::vector<Link> links;
    std::vector<float> scores;
    for (std::size_t i = 0; world.is_root() && i < round.size(); ++i) {
      std::sort_heap(best_of(i).begin(), best_of(i).end());
      for (const Candidate& candidate : best_of(i)) {
        if (std::isinf(candidate.score)) continue;
        links.push_back({queries[first + i].kind / 2, queries[first + i].anchor, candidate.node});
        scores.push_back(candidate.score);
      }
    }
    writer.write(links, scores);
    std::ranges::fill(best, Candidate());
    first = round.end;
  };
  predictor.scan(
      queries, round_size,
      [&](std::size_t query, std::span<const float> scores, std::span<const NodeId> nodes) {
        keep_best(scores, nodes, best_of(query - first));
      },
      write_round);
  writer.commit();
}

}  // namespace rondo::gnn
