#include "core/parallel.hpp"

#include <cstdint>
#include <exception>

#include <omp.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "core/run_context.hpp"

namespace rondo {
namespace {

// These read and set the calling thread's treatment of denormal numbers.
#ifdef __x86_64__
constexpr unsigned kFlushDenormals = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
unsigned denormal_mode() { return _mm_getcsr() & kFlushDenormals; }
void set_denormal_mode(unsigned mode) { _mm_setcsr((_mm_getcsr() & ~kFlushDenormals) | mode); }
#elif defined(__aarch64__)
constexpr unsigned kFlushDenormals = 1U << 24U;  // This is the bit FZ of the register FPCR.
std::uint64_t control_register() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
unsigned denormal_mode() { return control_register() & kFlushDenormals; }
void set_denormal_mode(unsigned mode) {
  asm volatile("msr fpcr, %0"
               :
               : "r"((control_register() & ~std::uint64_t{kFlushDenormals}) | mode));
}
#else
constexpr unsigned kFlushDenormals = 0;
unsigned denormal_mode() { return 0; }
void set_denormal_mode(unsigned /*mode*/) {}
#endif

}  // namespace

void set_thread_count(int threads) {
  omp_set_dynamic(0);
  // oneDNN starts no threads inside a parallel region, even where OpenMP would allow that.
  omp_set_num_threads(omp_in_parallel() != 0 ? 1 : threads);
  int team = 1;
#pragma omp parallel
  {
    if (omp_get_thread_num() == 0) team = omp_get_num_threads();
    set_denormal_mode(kFlushDenormals);
  }
  // oneDNN divides a product among the number of threads that was asked for, and the shares of
  // threads that never start are not computed. So from now on, ask for only as many as did start.
  omp_set_num_threads(team);
}

std::size_t thread_count() { return omp_get_max_threads(); }

int thread_limit() { return omp_get_thread_limit(); }

SavedThreadSettings::SavedThreadSettings()
    : threads_(omp_get_max_threads()),
      is_dynamic_(omp_get_dynamic()),
      denormal_mode_(denormal_mode()) {}

SavedThreadSettings::~SavedThreadSettings() {
#pragma omp parallel
  set_denormal_mode(denormal_mode_);
  omp_set_num_threads(threads_);
  omp_set_dynamic(is_dynamic_);
}

OneThread::OneThread() : before_(omp_get_max_threads()) { omp_set_num_threads(1); }

OneThread::~OneThread() { omp_set_num_threads(before_); }

void on_threads(std::size_t threads, const std::function<void(std::size_t)>& body) {
  if (threads == 1 && thread_count() == 1) return body(0);
  RunContext& context = RunContext::current();
  std::exception_ptr error;
  std::size_t failed = threads;
  // The whole team enters even when few have work: libgomp ends the threads that a region omits.
#pragma omp parallel for schedule(static, 1)
  for (std::size_t thread = 0; thread < threads; ++thread) {
    omp_set_num_threads(1);  // This lasts until the region ends, and keeps oneDNN on this thread.
    const RunContext::Scope scope(context);
    try {
      body(thread);
    } catch (...) {
#pragma omp critical(rondo_on_threads)
      if (thread < failed) {
        failed = thread;
        error = std::current_exception();
      }
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace rondo
