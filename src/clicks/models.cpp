// The list of click models (docs/extending.md).
#include "rondo/clicks/models.hpp"

#include <array>

#include "models/dcnv2.hpp"
#include "models/deepfm.hpp"
#include "models/dlrm.hpp"
#include "models/dnn.hpp"
#include "models/fm.hpp"
#include "models/lr.hpp"
#include "models/wide_deep.hpp"

namespace rondo::clicks {

std::span<const Model> models() {
  static constexpr std::array kModels{kLr, kFm, kDnn, kWideDeep, kDeepfm, kDcnv2, kDlrm};
  return kModels;
}

}  // namespace rondo::clicks
