#include "gnn/graph/import/edge_sink.hpp"

#include <cmath>

#include "core/log.hpp"
#include "gnn/graph/import/time_column.hpp"
#include "table/cells/amounts.hpp"

namespace rondo::gnn {
namespace {

bool is_none(const std::vector<std::string>& columns) {
  return columns == std::vector<std::string>{"none"};
}

std::vector<std::string> keys_of(const Table& table) {
  std::vector<std::string> keys(table.width());
  for (std::size_t column = 0; column < keys.size(); ++column) keys[column] = table.key(column);
  return keys;
}

/// Adds the four relations that tie edge rows to the nodes at their ends.
void tie_rows_to_nodes(GraphBuilder& builder, NodeDraft& rows) {
  const EdgeDraft& ends = *rows.rows;
  for (const Role role :
       {Role::source_to_row, Role::target_to_row, Role::row_to_source, Role::row_to_target}) {
    const bool is_source = role == Role::source_to_row || role == Role::row_to_source;
    const bool to_row = role == Role::source_to_row || role == Role::target_to_row;
    NodeDraft& nodes = is_source ? *ends.source : *ends.target;
    const char* const name = is_source ? "source" : "target";
    EdgeDraft& tie = to_row ? builder.add_relation(nodes, name, rows, "--edges")
                            : builder.add_relation(rows, name, nodes, "--edges");
    tie.role = role;
    // A row always sees its ends, but a node sees only its older rows.
    tie.has_times = ends.has_times && !to_row;
    if (tie.has_times) tie.values.emplace(builder.scratch_dir);
    NodeId row = 0;
    ends.for_each([&](const Edge& edge, const EdgeValues& values) {
      const NodeId node = is_source ? edge.source : edge.target;
      tie.edges.push_back(to_row ? Edge{node, row} : Edge{row, node});
      if (tie.values) tie.values->push_back({values.time, 1, 0});
      ++row;
    });
  }
}

}  // namespace

EdgeSink::EdgeSink(GraphBuilder& builder, NodeDraft& source, std::string name, NodeDraft& target,
                   Dialect dialect)
    : builder_(builder),
      dialect_(dialect),
      draft_(std::make_shared<EdgeDraft>(
          EdgeDraft{std::move(name), &source, &target, io::Spool<Edge>(builder.scratch_dir)})) {}

Table& EdgeSink::open(Table table, EdgeColumns wanted, Split split) {
  Table& opened = table_.emplace(std::move(table));
  wanted_ = std::move(wanted);
  split_ = split;
  columns_ = {};
  const auto given = [&](const std::string& name) {
    return name.empty() || name == "none" ? std::nullopt : opened.find_given(name);
  };
  for (const std::string& name : wanted_.rows.labels) {
    if (const auto column = given(name)) columns_.labels.push_back(*column);
  }
  columns_.time = given(wanted_.time);
  columns_.relation = given(wanted_.relation);
  columns_.weight = given(wanted_.weight);
  const std::vector<std::size_t> named = value_columns();
  for (const std::size_t column : named) {
    if (std::ranges::count(named, column) == 1) continue;
    throw bad_input("{}: {} can be only one of an edge's weight, time, relation and label",
                    opened.name(), opened.describe(column));
  }
  const auto by_name = [&](Table::Names names) {
    const std::optional<std::size_t> column = opened.find(names);
    return column && !is_ignored(*column) && std::ranges::count(named, *column) == 0 ? column
                                                                                     : std::nullopt;
  };
  if (wanted_.weight.empty()) columns_.weight = by_name({"weight", "weights", "edge_weight"});
  columns_.split = by_name({"split"});
  return opened;
}

std::vector<std::size_t> EdgeSink::value_columns() const {
  std::vector<std::size_t> columns = columns_.labels;
  for (const auto& column : {columns_.weight, columns_.time, columns_.relation, columns_.split}) {
    if (column) columns.push_back(*column);
  }
  return columns;
}

bool EdgeSink::is_ignored(std::size_t column) const {
  return std::ranges::any_of(wanted_.rows.ignored, [&](const std::string& name) {
    return table_.value().find_given(name) == column;
  });
}

void EdgeSink::find_features(std::array<std::size_t, 2> ends) {
  const Table& table = table_.value();
  const NodeColumns& wanted = wanted_.rows;
  if (!keeps_rows() || is_none(wanted.features)) return;
  const auto is_taken = [&](std::size_t column) {
    return column == ends[0] || column == ends[1] || column == columns_.split ||
           std::ranges::count(columns_.labels, column) > 0;
  };
  for (const std::string& name : wanted.features) {
    if (!is_taken(columns_.features.emplace_back(table.require(name, "--edge-feature-columns"))))
      continue;
    throw bad_input("--edge-feature-columns: {} is already an end, the label or the split",
                    table.describe(columns_.features.back()));
  }
  for (std::size_t column = 0; column < table.width() && wanted.features.empty(); ++column) {
    // The test rows' times lie beyond all that training has seen.
    if (!is_taken(column) && !is_ignored(column) && !table.is_unnamed(column) &&
        column != columns_.time)
      columns_.features.push_back(column);
  }
}

void EdgeSink::begin(std::array<std::size_t, 2> ends) {
  const Table& table = table_.value();
  const std::vector<std::size_t> values = value_columns();
  for (const std::size_t end : ends) {
    if (std::ranges::count(values, end) == 0) continue;
    throw bad_input(
        "{}: {} is an end of the edges, and so cannot be a weight, time, relation or label too",
        table.name(), table.describe(end));
  }
  find_features(ends);
  if (tables_++ > 0) {
    require_like_earlier_tables();
  } else {
    draft_->has_weights = columns_.weight.has_value();
    draft_->has_times = columns_.time.has_value();
    has_kinds_ = columns_.relation.has_value();
    if (draft_->has_weights || draft_->has_times || has_kinds_)
      draft_->values.emplace(builder_.scratch_dir);
    if (keeps_rows()) begin_rows();
  }
  if (columns_.weight && wanted_.weight.empty())
    log::info("{}: {} weights the edges; --weight-column none leaves it out", table.name(),
              table.describe(*columns_.weight));
  for (std::size_t column = 0; column < table.width(); ++column) {
    if (std::ranges::count(ends, column) + std::ranges::count(values, column) +
            std::ranges::count(columns_.features, column) >
        0)
      continue;
    log::info("{}: {} is left out{}", table.name(), table.describe(column),
              is_ignored(column)
                  ? ""
                  : "; flags such as --weight-column and --edge-feature-columns give it a use");
  }
  if (!wanted_.rows.reads_split) columns_.split.reset();
}

void EdgeSink::require_like_earlier_tables() const {
  const Table& table = table_.value();
  // A held-out link is only ranked, so it needs no weight and no time.
  const auto require = [&](bool had, bool has, bool may_lack, std::string_view what) {
    if (had == has || (had && may_lack && split_ != Split::none)) return;
    throw bad_input("{}: has {} column of {}, unlike the first table of its relation", table.name(),
                    has ? "a" : "no", what);
  };
  require(draft_->has_weights, columns_.weight.has_value(), true, "weights");
  require(draft_->has_times, columns_.time.has_value(), true, "times");
  require(has_kinds_, columns_.relation.has_value(), false, "relations");
  if (keeps_rows() == (rows_ != nullptr) && (rows_ == nullptr || keys_of(table) == header_)) return;
  throw bad_input(
      "{}: with labels or features, the tables of one relation need the same columns in the same "
      "order",
      table.name());
}

void EdgeSink::begin_rows() {
  Table& table = table_.value();
  rows_ = &builder_.add_type(
      fmt::format("{}:{}:{}", draft_->source->type.name, draft_->name, draft_->target->type.name),
      table.name());
  rows_->type.holds_edges = true;
  rows_->type.has_times = draft_->has_times;
  rows_->rows = draft_;
  header_ = keys_of(table);
  labels_.emplace(table, columns_.labels, wanted_.rows, dialect_, rows_->label_kind);
  features_.emplace(table, columns_.features, wanted_.rows, dialect_, *rows_);
}

float EdgeSink::read_weight(std::size_t column) {
  Table& table = table_.value();
  io::Number weight = table.row().number(column);
  if (!weight.problem.empty())
    weight = table::parse_amount(table.row().text(column), table.row().decimal_mark(column))
                 .value_or(weight);
  if (weight.problem.empty() && weight.value >= 0 && weight.value <= double{kMaxWeight})
    return static_cast<float>(weight.value);
  const std::string_view problem = !weight.problem.empty()    ? weight.problem
                                   : std::isnan(weight.value) ? "is missing"
                                   : weight.value < 0         ? "is negative"
                                                              : "is too large";
  throw table.error(
      "{}: the weight {} {}; correct that cell, or drop all weights with --weight-column none",
      table.describe(column), quote(table.row().text(column)), problem);
}

std::uint32_t EdgeSink::read_kind(std::size_t column) {
  Table& table = table_.value();
  const std::string_view name = table.row().text(column);
  if (const std::optional<std::uint32_t> kind = kinds_.find_id(name)) return *kind;
  if (name.empty()) throw table.error("{}: the relation is empty", table.describe(column));
  if (2 * kinds_.size() == kMaxRelations)
    throw table.error("{}: there are more than {} relations", table.describe(column),
                      kMaxRelations / 2);
  require_utf8(name, [&] { return table.place(); });
  return kinds_.add(as_whole_number(name).value_or(std::string(name)));
}

void EdgeSink::add(Edge edge) {
  draft_->edges.push_back(edge);
  EdgeValues values{std::nan(""), 1, 0};
  if (columns_.weight) values.weight = read_weight(*columns_.weight);
  if (columns_.relation) values.kind = read_kind(*columns_.relation);
  if (columns_.time) builder_.note_time(values.time = read_time(table_.value(), *columns_.time));
  if (draft_->values) draft_->values->push_back(values);

  Split split = split_;
  if (split == Split::none && columns_.split) {
    split = read_split_name(table_.value(), *columns_.split,
                            table_->row().text(*columns_.split).empty());
  }
  if (split == Split::valid || split == Split::test) {
    draft_->held_out[split == Split::test ? 1 : 0].push_back(edge);
    held_out_kinds_[split == Split::test ? 1 : 0].push_back(values.kind);
  }
  if (rows_ != nullptr) add_row(split, values.time);
}

void EdgeSink::add_row(Split split, double time) {
  if (rows_->split.size() == kMaxNodes) rows_->set_count(kMaxNodes + 1, table_.value().place());
  features_.value().read();
  const bool has_label = labels_.value().read();
  if (rows_->type.has_times) rows_->times.push_back(time);
  has_split_ |= split != Split::none;
  // Beside tables of held-out edges, the labelled rows of the others train.
  if (split == Split::none && !columns_.split) split = Split::train;
  rows_->split.push_back(has_label ? split : Split::none);
}

void EdgeSink::close() {
  if (rows_ == nullptr) table_.reset();
}

void EdgeSink::finish_rows() {
  rows_->set_count(draft_->edges.size(), table_.value().name());
  if (!has_split_) rows_->split.clear();
  std::move(features_.value()).finish();
  std::move(labels_.value()).finish(*rows_);
  tie_rows_to_nodes(builder_, *rows_);
}

void EdgeSink::divide_by_kind(const std::string& place) {
  std::vector<EdgeDraft*> parts;
  for (std::size_t kind = 0; kind < std::max<std::size_t>(kinds_.size(), 1); ++kind) {
    EdgeDraft& part = builder_.add_relation(
        *draft_->source, kinds_.size() > 0 ? kinds_[kind] : draft_->name, *draft_->target, place);
    part.has_weights = draft_->has_weights;
    part.has_times = draft_->has_times;
    if (part.has_weights || part.has_times) part.values.emplace(builder_.scratch_dir);
    parts.push_back(&part);
  }
  parts.front()->dangling = draft_->dangling;
  draft_->for_each([&](const Edge& edge, const EdgeValues& values) {
    EdgeDraft& part = *parts[values.kind];
    part.edges.push_back(edge);
    if (part.values) part.values->push_back(values);
  });
  for (std::size_t split = 0; split < held_out_kinds_.size(); ++split) {
    for (std::size_t i = 0; i < held_out_kinds_[split].size(); ++i)
      parts[held_out_kinds_[split][i]]->held_out[split].push_back(draft_->held_out[split][i]);
  }
}

void EdgeSink::finish(const std::string& place) {
  if (rows_ != nullptr) finish_rows();
  if (has_kinds_ || rows_ != nullptr) return divide_by_kind(place);
  EdgeDraft& relation =
      builder_.add_relation(*draft_->source, draft_->name, *draft_->target, place);
  relation = std::move(*draft_);
}

}  // namespace rondo::gnn
