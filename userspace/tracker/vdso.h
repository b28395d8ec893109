// The code that the kernel maps into every process. Ours is the same as any other 64-bit one's.
#pragma once

#include "absl/strings/string_view.h"

namespace wideprof {

// Empty if this kernel has none.
absl::string_view VdsoImage();

}  // namespace wideprof
