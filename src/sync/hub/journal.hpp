// The hub's memory on disk. Each answer and each round is stored before any site hears of it, so a
// hub that is killed and started again never contradicts itself. A round is kept until every site
// has saved a checkpoint beyond it. docs/formats.md describes the files.
#pragma once

#include "io/file.hpp"
#include "sync/hub/protocol.hpp"

namespace rondo::sync::hub {

class Journal {
 public:
  struct Agreed {
    static auto fields(auto& self) { return std::tie(self.topic, self.offer_hashes, self.answer); }

    std::string topic;
    std::vector<std::uint64_t> offer_hashes;  ///< It has an entry for each site.
    std::vector<Bytes> answer;
  };
  /// What one site has sent in a round.
  struct Sent {
    static auto fields(auto& self) { return std::tie(self.job, self.updates); }

    std::uint64_t job = 0;
    Bytes updates;
  };
  struct Round {
    static auto fields(auto& self) { return std::tie(self.outcome, self.sent, self.trained); }

    Outcome outcome;
    // These two have an entry for each site. The steps are those of all rounds so far.
    std::vector<std::optional<Sent>> sent;
    std::vector<StepSet> trained;
  };
  struct SiteState {
    static auto fields(auto& self) { return std::tie(self.name, self.saved, self.is_finished); }

    std::string name;
    std::size_t saved = 0;
    bool is_finished = false;
  };

  /// Locks the folder, and reads the run in it. If there is none, it starts one.
  explicit Journal(io::Path folder);

  const io::Path& folder() const { return folder_; }
  std::uint64_t run() const { return state_.run; }
  /// Returns the sites in the order of their names. There are none until all have met.
  const std::vector<SiteState>& sites() const { return state_.sites; }
  bool is_finished() const;
  /// Forgets everything, and starts a run with another number.
  void start_run();
  void set_sites(std::vector<SiteState> sites);

  const Agreed* find(const std::string& topic) const;
  void add(Agreed agreed);
  /// Forgets a topic, and all that were agreed after it.
  void forget_from(const std::string& topic);

  /// Returns the numbers of the rounds that are stored.
  Range rounds() const { return {state_.first_round, end_round_}; }
  Front front() const { return {end_round_, latest_ ? latest_->outcome.kind.step : 0}; }
  /// Returns the steps that the rounds so far have from each site.
  std::vector<StepSet> trained() const;
  std::shared_ptr<const Round> read(std::size_t round) const;
  void add(Round round);

 private:
  struct State {
    static auto fields(auto& self) { return std::tie(self.run, self.sites, self.first_round); }

    std::uint64_t run = 0;
    std::vector<SiteState> sites{};
    std::size_t first_round = 0;
  };

  io::Path path_of(std::string_view prefix, std::size_t number) const;
  /// Removes the journal's files that its state does not refer to.
  void remove_unused() const;

  io::Path folder_;
  io::File lock_;
  State state_;
  std::vector<Agreed> agreed_;
  std::size_t end_round_ = 0;
  std::shared_ptr<const Round> latest_;
};

}  // namespace rondo::sync::hub
