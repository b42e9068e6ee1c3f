#include "sync/hub/journal.hpp"

#include <random>
#include <regex>

#include "core/hash.hpp"
#include "io/atomic_path.hpp"

namespace rondo::sync::hub {
namespace {

constexpr std::string_view kStateName = "run.hub";
constexpr std::string_view kTopicPrefix = "topic";
constexpr std::string_view kRoundPrefix = "round";
constexpr std::string_view kFormat = "rondo-hub";
constexpr std::size_t kFormatVersion = 1;

/// Every file of the journal holds one of these.
struct Envelope {
  static auto fields(auto& self) {
    return std::tie(self.format, self.version, self.hash, self.contents);
  }

  std::string format{kFormat};
  std::size_t version = kFormatVersion;
  std::uint64_t hash = 0;
  Bytes contents{};
};

template <class T>
void write_entry(const io::Path& path, const T& value) {
  Envelope envelope{.contents = wire::encode(value)};
  envelope.hash = hash_bytes(envelope.contents);
  io::AtomicPath target(path);
  io::File::open_to_update(target.temporary()).write(0, wire::encode(envelope));
  target.commit();
}

/// Its errors are failures, since no site is to blame for them.
template <class T>
T read_entry(const io::Path& path) {
  try {
    const io::File file = io::File::open(path);
    Bytes bytes(file.size());
    file.read(0, bytes);
    const auto envelope = wire::decode<Envelope>(bytes);
    wire::require_well_formed(envelope.format == kFormat &&
                              envelope.hash == hash_bytes(envelope.contents));
    if (envelope.version <= kFormatVersion) return wire::decode<T>(envelope.contents);
    throw failure("{}: has format version {}, and this Rondo reads up to {}; use a later one",
                  path.string(), envelope.version, kFormatVersion);
  } catch (const Error& error) {
    if (error.code() != ExitCode::bad_input) throw;
    throw failure("{}: is missing or damaged, so the hub cannot go on with its run", path.string());
  }
}

io::File lock_folder(const io::Path& folder) {
  if (!exists(folder)) {
    io::create_folder(folder);
    permissions(folder, std::filesystem::perms::owner_all);  // It will hold the model's changes.
  }
  io::File lock = io::File::open_or_create(folder / "hub.lock");
  if (!lock.try_lock())
    throw bad_input("{}: another hub is using this folder; pass another --state-dir",
                    folder.string());
  return lock;
}

}  // namespace

Journal::Journal(io::Path folder) : folder_(std::move(folder)), lock_(lock_folder(folder_)) {
  if (!exists(folder_ / kStateName)) {
    start_run();
    return;
  }
  state_ = read_entry<State>(folder_ / kStateName);
  while (exists(path_of(kTopicPrefix, agreed_.size())))
    agreed_.push_back(read_entry<Agreed>(path_of(kTopicPrefix, agreed_.size())));
  for (end_round_ = state_.first_round; exists(path_of(kRoundPrefix, end_round_));) ++end_round_;
  if (end_round_ > 0) latest_ = read(end_round_ - 1);
  remove_unused();
}

/// The names have the run's number, so replacing the state discards an earlier run in one step.
io::Path Journal::path_of(std::string_view prefix, std::size_t number) const {
  return folder_ / fmt::format("{}-{:016x}-{:09}.hub", prefix, state_.run, number);
}

void Journal::remove_unused() const {
  static const std::regex form(
      R"(\.?(run|(topic|round)-[0-9a-f]{16}-(\d{9,18}))\.hub(.*\.partial)?)");
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    const io::Path& path = entry.path();
    const std::string name = path.filename();
    std::smatch parts;
    if (name == kStateName || !std::regex_match(name, parts, form)) continue;
    const std::size_t number = parts[3].matched ? std::stoull(parts[3]) : 0;
    const bool is_needed =
        parts[2].str() == kTopicPrefix ? number < agreed_.size() : number >= state_.first_round;
    if (!is_needed || path != path_of(parts[2].str(), number)) remove(path);
  }
}

bool Journal::is_finished() const {
  return !sites().empty() && std::ranges::all_of(sites(), &SiteState::is_finished);
}

void Journal::start_run() {
  std::random_device device;
  state_ = {std::uniform_int_distribution<std::uint64_t>(1)(device)};
  agreed_.clear();
  end_round_ = 0;
  latest_.reset();
  write_entry(folder_ / kStateName, state_);
  remove_unused();
}

void Journal::set_sites(std::vector<SiteState> sites) {
  const std::size_t earlier_first = state_.first_round;
  state_.sites = std::move(sites);
  // The latest round always stays, since it says how far the run has come.
  const std::size_t saved = std::ranges::min(state_.sites, {}, &SiteState::saved).saved;
  if (end_round_ > 0) state_.first_round = std::clamp(saved, earlier_first, end_round_ - 1);
  write_entry(folder_ / kStateName, state_);
  for (std::size_t round = earlier_first; round < state_.first_round; ++round)
    remove(path_of(kRoundPrefix, round));
}

const Journal::Agreed* Journal::find(const std::string& topic) const {
  const auto found = std::ranges::find(agreed_, topic, &Agreed::topic);
  return found != agreed_.end() ? &*found : nullptr;
}

void Journal::add(Agreed agreed) {
  write_entry(path_of(kTopicPrefix, agreed_.size()), agreed);
  agreed_.push_back(std::move(agreed));
}

void Journal::forget_from(const std::string& topic) {
  for (; find(topic) != nullptr; agreed_.pop_back())
    remove(path_of(kTopicPrefix, agreed_.size() - 1));
}

std::vector<StepSet> Journal::trained() const {
  return latest_ ? latest_->trained : std::vector<StepSet>(sites().size());
}

std::shared_ptr<const Journal::Round> Journal::read(std::size_t round) const {
  if (latest_ && round + 1 == end_round_) return latest_;
  return std::make_shared<Round>(read_entry<Round>(path_of(kRoundPrefix, round)));
}

void Journal::add(Round round) {
  write_entry(path_of(kRoundPrefix, end_round_), round);
  latest_ = std::make_shared<Round>(std::move(round));
  ++end_round_;
}

}  // namespace rondo::sync::hub
