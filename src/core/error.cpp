#include "core/error.hpp"

#include <new>
#include <system_error>

namespace rondo {

Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) return failure("out of memory");
  return {ExitCode::failed, exception.what()};
}

std::string describe_errno(int number) { return std::generic_category().message(number); }

}  // namespace rondo
