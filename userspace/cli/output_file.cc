#include "userspace/cli/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "userspace/base/file.h"

namespace wideprof {

absl::Status CheckOutputIsNoInput(const std::string& output,
                                  const std::vector<std::string>& inputs) {
  for (const std::string& path : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(path, output, absent)) {
      return absl::InvalidArgumentError(
          absl::StrCat("-o ", output, " would overwrite the dump that is being read"));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteOutput(const std::string& output,
                         absl::FunctionRef<absl::Status(WritePiece)> produce) {
  Fd file;
  if (output != "-") {
    ASSIGN_OR_RETURN(file, OpenFile(output, O_WRONLY | O_CREAT | O_TRUNC, 0666));
  }
  const absl::Status written = produce([&](absl::string_view piece) {
    return WriteAll(file.valid() ? file.get() : STDOUT_FILENO, piece);
  });
  return WithContext(written, absl::StrCat("can't write ", file.valid() ? output : "the result"));
}

}  // namespace wideprof
