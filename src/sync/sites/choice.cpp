#include "methods.hpp"

namespace rondo::sync {

void choose_for(const comm::LinkSpeed&, const Pace&, LinkOptions& options) {
  options.is_automatic = false;
}

}  // namespace rondo::sync
