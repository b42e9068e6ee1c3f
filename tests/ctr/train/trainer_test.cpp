// Uses the trainers as another program would: as objects, in this process and without MPI.
#include "ctr/train/trainer.hpp"

#include <cfenv>
#include <limits>
#include <thread>

#include <nlohmann/json.hpp>

#include "core/parallel.hpp"
#include "io/array_file.hpp"
#include "io/json.hpp"
#include "support/catch.hpp"
#include "support/helpers.hpp"

namespace rondo::test {
namespace {

/// A short run on the built-in synthetic log, which keeps the lines of its log.
struct SmallRun : Listener {
  SmallRun() {
    const std::map<std::string, std::string> flags{
        {"model", "fm"},      {"sparse-feature-dim", "101"},
        {"batch-size", "50"}, {"max-steps", "6"},
        {"log-every", "1"},   {"threads", "3"},
        {"no-eval", "true"},  {"model-output-dir", folder.path()}};
    for (const auto& [name, value] : flags) trainer.options().set(name, {value});
  }

  std::size_t steps_logged() const {
    return std::ranges::count_if(lines, [](const auto& line) { return line.starts_with("TRAIN"); });
  }

  TempFolder folder;
  ctr::Trainer trainer;
  std::vector<std::string> lines;
  std::function<void()> after_line = [] {};
  RunContext context{this};

  void on_log(std::string_view line) override {
    lines.emplace_back(line);
    after_line();
  }
};

bool keeps_denormals() {
  volatile float smallest = std::numeric_limits<float>::min();
  return smallest / 2 > 0;
}

}  // namespace

TEST_CASE("a trainer returns its model, and leaves the caller's thread as it was", "[trainer]") {
  SmallRun run;
  train::Result result;
  bool was_left_alone = false;
  // Other tests have set this thread's floating-point mode, which a new thread would inherit.
  std::jthread([&] {
    std::fesetenv(FE_DFL_ENV);
    const std::size_t threads = thread_count();
    result = run.trainer.fit(run.context);
    was_left_alone = thread_count() == threads && keeps_denormals();
  }).join();
  CHECK(was_left_alone);
  CHECK(result.summary.steps == 6);
  CHECK(io::ArrayFileReader(result.model_path).metadata().at("model").at("name") == "fm");
  CHECK(run.steps_logged() == 6);
}

TEST_CASE("a request to stop and a log belong to one trainer", "[trainer]") {
  SmallRun stopped;
  SmallRun other;
  train::Result result;
  // The other trainer does its whole run while the first one has a request pending.
  stopped.after_line = [&] {
    if (stopped.steps_logged() != 2 || !other.lines.empty()) return;
    stopped.context.request_stop();
    result = other.trainer.fit(other.context);
  };
  CHECK_THROWS_WITH(stopped.trainer.fit(stopped.context), Catch::Contains("after step 3"));
  CHECK(exists(stopped.folder.path() / "checkpoint-000000003.h5"));
  CHECK(stopped.steps_logged() == 3);
  CHECK(result.summary.steps == 6);
  CHECK(other.steps_logged() == 6);
}

TEST_CASE("a trainer checks its options as the command line does", "[trainer]") {
  SmallRun run;
  options::OptionSet& options = run.trainer.options();
  CHECK_THROWS_WITH(options.set("dropout", {"2"}), "--dropout: '2' is not a number from 0 to 0.99");
  CHECK_THROWS_WITH(options.set("hiden", {"8"}), "--hiden: `rondo ctr train` has no such flag");
  options.set("hidden", {"8"});
  CHECK_THROWS_WITH(run.trainer.fit(run.context), "--hidden has no effect with --model fm");
}

}  // namespace rondo::test
