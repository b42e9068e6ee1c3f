#include "gnn/train/sample_windows.hpp"

#include <cstring>

#include "core/parallel.hpp"
#include "core/run_context.hpp"

namespace rondo::gnn {
namespace {

bool is_synchronous(const Storage& storage) {
  return storage.options().mode == store::DiskMode::synchronous;
}

/// In the spool, an array is its length and then its values, padded to the size of that length.
using Length = std::uint64_t;

template <class T>
void spool_array(std::span<const T> values, io::Spool<std::byte>& spool) {
  const Length length = values.size();
  const auto length_bytes = std::as_bytes(std::span(&length, 1));
  spool.append(length_bytes);
  spool.append(std::as_bytes(values));
  spool.append(
      length_bytes.first(round_up(values.size_bytes(), sizeof length) - values.size_bytes()));
}

template <class T>
void take_array(std::span<const T>& values, const std::byte*& next) {
  Length length = 0;
  std::memcpy(&length, next, sizeof length);
  values = {reinterpret_cast<const T*>(next + sizeof length), length};
  next += sizeof length + round_up(values.size_bytes(), sizeof length);
}

/// Calls `visit` on each vector that a sample owns.
void for_each_vector(Sample& sample, const auto& visit) {
  for (std::vector<NodeId>& nodes : sample.nodes) visit(nodes);
  visit(sample.links.links);
  visit(sample.links.negatives);
  visit(sample.links.groups);
}

}  // namespace

SampleWindows::SampleWindows(GraphModel& model, const Graph& graph, BatchSampler sampler,
                             const Workload& workload)
    : model_(model),
      graph_(graph),
      sampler_(std::move(sampler)),
      last_step_(workload.steps),
      repeats_(workload.batches.reuses_samples),
      current_{{}, io::Spool<std::byte>(model.storage().scratch_folder())} {}

Range SampleWindows::whole_window(std::size_t step) const {
  const std::size_t steps = sampler_.steps_per_pass();
  const std::size_t length = is_synchronous(model_.storage())
                                 ? 1
                                 : ceil_div(steps, ceil_div(steps, store::Window::kMaxGathers));
  const std::size_t begin = step % steps / length * length;
  return Range{begin, std::min(steps, begin + length)}.moved_by(step - step % steps);
}

SampleWindows::Spooled SampleWindows::sample_from(std::size_t step) {
  Spooled spooled{{step, std::min(whole_window(step).end, std::max(last_step_, step + 1))},
                  io::Spool<std::byte>(model_.storage().scratch_folder())};
  for (; step < spooled.steps.end && !is_cancelled_; ++step) {
    sampler_.sample_own_share(step, drawn_);
    const std::size_t begin = spooled.bytes.size();
    spooled.facts.push_back(drawn_.facts);
    for_each_vector(drawn_,
                    [&](const auto& values) { spool_array(std::span(values), spooled.bytes); });
    for (Block& block : drawn_.blocks)
      block.for_each_array(graph_.schema, [&](auto values) { spool_array(values, spooled.bytes); });
    spooled.byte_ranges.push_back({begin, spooled.bytes.size()});
  }
  return spooled;
}

const Sample& SampleWindows::restore(std::size_t step) {
  const Range range = current_.byte_ranges[step - current_.steps.begin];
  restored_bytes_.reset(range.size());
  current_.bytes.read(range.begin, restored_bytes_.span());
  const std::byte* next = restored_bytes_.data();
  restored_.nodes.resize(graph_.schema.types.size());
  restored_.facts = current_.facts[step - current_.steps.begin];
  for_each_vector(restored_, [&]<class T>(std::vector<T>& values) {
    std::span<const T> stored;
    take_array(stored, next);
    values.assign(stored.begin(), stored.end());
  });
  restored_.blocks.resize(model_.stages().size() - 1);
  for (Block& block : restored_.blocks)
    block.for_each_array(graph_.schema, [&](auto& values) { take_array(values, next); });
  return restored_;
}

void SampleWindows::announce_gathers() {
  const Storage& storage = model_.storage();
  const Range steps = current_.steps;
  std::optional<std::size_t> key;
  if (repeats_ && !is_synchronous(storage) && steps == whole_window(steps.begin))
    key = steps.begin % sampler_.steps_per_pass();
  std::vector<std::size_t> planning;
  for (const auto& [type, slots] : storage.plan().slots) {
    if (model_.rows_of(type).open_window(
            {slots, storage.pack_bytes(storage.plan().slots.size()), key}))
      planning.push_back(type);
  }
  for (std::size_t step = steps.begin; step < steps.end && !planning.empty(); ++step) {
    const Sample& sample = restore(step);
    for (const std::size_t type : planning) model_.rows_of(type).announce(sample.inputs()[type]);
  }
}

const Sample& SampleWindows::sample_of(std::size_t step, PhaseTimer& timer) {
  timer.enter("sample");
  if (!current_.steps.contains(step)) {
    if (next_.valid()) current_ = next_.get();
    if (!current_.steps.contains(step)) current_ = sample_from(step);
    if (!graph_.owners && current_.steps.end < last_step_) {
      next_ = in_background([this, first = current_.steps.end] {
        set_thread_count(1);
        return sample_from(first);
      });
    }
    timer.enter("gather_rows");
    announce_gathers();
    timer.enter("sample");
  }
  return restore(step);
}

}  // namespace rondo::gnn
