// Where -o sends a command's result.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/base/status.h"

namespace wideprof {

// Takes the next piece of a result.
using WritePiece = absl::FunctionRef<absl::Status(absl::string_view)>;

// Fails if `output` is one of the files that are being read.
absl::Status CheckOutputIsNoInput(const std::string& output,
                                  const std::vector<std::string>& inputs);

// Writes what `produce` gives to the file `output`, or to stdout for "-". A dump is private, and
// one that is there already is kept, as by `record`.
absl::Status WriteOutput(const std::string& output,
                         absl::FunctionRef<absl::Status(WritePiece)> produce, bool is_dump = false);

}  // namespace wideprof
