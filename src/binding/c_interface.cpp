// The C functions that the Python package calls through ctypes. python/rondo/_library.py has their
// signatures. They are private to the package, and change with it.
//
// A function that can fail returns an `ExitCode`, and `rondo_text` then has the message.
#include <nlohmann/json.hpp>

#include "binding/json_row.hpp"
#include "binding/run.hpp"
#include "binding/table_scorer.hpp"
#include "core/text.hpp"
#include "table/sources/frame.hpp"

namespace rondo::binding {
namespace {

using SharedFrame = std::shared_ptr<table::Frame>;

thread_local std::string last_text;

template <class Call>
int guarded(const Call& call) noexcept {
  last_text.clear();
  try {
    call();
    return static_cast<int>(ExitCode::done);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    last_text = error.what();
    return static_cast<int>(error.code());
  }
}

/// Scores a source, and leaves any warnings in `last_text`, one on each line.
void predict_and_note(TableScorer& scorer, const table::Source& source, std::size_t rows,
                      float* predictions) {
  struct : Listener {
    void on_log(std::string_view line) override { (last_text += line) += '\n'; }
  } listener;
  RunContext context(&listener);
  const RunContext::Scope scope(context);
  scorer.predict(source, rows, predictions);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Returns the text that the thread's last call has left.
const char* rondo_text() { return last_text.c_str(); }

/// Leaves the declarations of all options in `rondo_text`, as JSON.
int rondo_describe_commands() {
  return guarded([] { last_text = describe_commands().dump(); });
}

int rondo_frame_open(const char* name, ArrowArrayStream* stream, SharedFrame** frame) {
  return guarded([&] { *frame = new SharedFrame(std::make_shared<table::Frame>(name, *stream)); });
}
/// Takes the stream's next batch, and sets `rows` to the total once there is none.
int rondo_frame_read(SharedFrame* frame, std::int64_t* rows) {
  return guarded([&] {
    if (!(*frame)->read_batch()) *rows = static_cast<std::int64_t>((*frame)->rows());
  });
}
void rondo_frame_close(SharedFrame* frame) { delete frame; }

/// Sets `job` to null if this process is the only rank.
int rondo_job_join(int* rank, Job** job) {
  return guarded([&] {
    *job = Job::join().release();
    *rank = *job != nullptr ? (*job)->world().rank() : 0;
  });
}
int rondo_job_broadcast(Job* job, std::byte* bytes, std::size_t size) {
  return guarded([&] { job->broadcast({bytes, size}); });
}
void rondo_job_leave(Job* job) { delete job; }

int rondo_run_open(Run::Callback callback, Run** run) {
  return guarded([&] { *run = new Run(callback); });
}
int rondo_run_add_frame(Run* run, const char* name, SharedFrame* frame) {
  return guarded([&] { run->context().frames[name] = *frame; });
}
/// `words` has `count` pairs of an option and a value. `per_rank` lists options, with commas.
int rondo_run_execute(Run* run, const char* command, const char* const* words, std::size_t count,
                      const char* per_rank, Job* job) {
  return guarded([&] {
    std::map<std::string, std::vector<std::string>> arguments;
    for (std::size_t i = 0; i < count; ++i) arguments[words[2 * i]].emplace_back(words[2 * i + 1]);
    std::vector<std::string> differing;
    for (const std::string_view name : split_at(per_rank, ",")) {
      if (!name.empty()) differing.emplace_back(name);
    }
    run->execute(command, arguments, differing, job);
  });
}
/// Any thread may call this while the run executes.
void rondo_run_stop(Run* run) { run->context().request_stop(); }
void rondo_run_close(Run* run) { delete run; }

int rondo_scorer_open(const char* model_path, TableScorer** scorer) {
  return guarded([&] { *scorer = new TableScorer(model_path); });
}
// These two leave any warnings in `rondo_text`.
int rondo_scorer_predict(TableScorer* scorer, SharedFrame* frame, float* predictions) {
  return guarded(
      [&] { predict_and_note(*scorer, *(*frame)->open(), (*frame)->rows(), predictions); });
}
int rondo_scorer_predict_row(TableScorer* scorer, const char* json, float* predictions) {
  return guarded([&] { predict_and_note(*scorer, *open_json_row("<row>", json), 1, predictions); });
}
void rondo_scorer_close(TableScorer* scorer) { delete scorer; }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace rondo::binding
