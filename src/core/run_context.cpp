#include "core/run_context.hpp"

#include <utility>

namespace rondo {
namespace {

thread_local RunContext* innermost = nullptr;

}  // namespace

RunContext& RunContext::current() {
  if (innermost != nullptr) return *innermost;
  thread_local RunContext own;
  return own;
}

RunContext::Scope::Scope(RunContext& context) : outer_(std::exchange(innermost, &context)) {}

RunContext::Scope::~Scope() { innermost = outer_; }

}  // namespace rondo
