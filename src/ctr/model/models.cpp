// The list of click models (docs/extending.md).
#include "ctr/model/models.hpp"

#include <array>

#include "ctr/model/models/dcnv2.hpp"
#include "ctr/model/models/deepfm.hpp"
#include "ctr/model/models/dlrm.hpp"
#include "ctr/model/models/dnn.hpp"
#include "ctr/model/models/fm.hpp"
#include "ctr/model/models/lr.hpp"
#include "ctr/model/models/wide_deep.hpp"

namespace rondo::ctr {

std::span<const Model> models() {
  static constexpr std::array kModels{kLr, kFm, kDnn, kWideDeep, kDeepfm, kDcnv2, kDlrm};
  return kModels;
}

}  // namespace rondo::ctr
