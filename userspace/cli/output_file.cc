#include "userspace/cli/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "exporters/dump/format.h"
#include "userspace/base/file.h"
#include "userspace/cli/dump_file.h"

namespace wideprof {
namespace {

bool HoldsDump(const std::string& path) {
  if (DumpFile::IsStream(path)) return false;
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(dump::kSignature.size(), 0);
  return read(file.get(), start.data(), start.size()) > 0 && start == dump::kSignature;
}

}  // namespace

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
                         absl::FunctionRef<absl::Status(WritePiece)> produce, bool is_dump) {
  if (output != "-" && (is_dump || HoldsDump(output))) {
    ASSIGN_OR_RETURN(DumpFile dump, DumpFile::Create(output));
    const absl::Status written =
        produce([&](absl::string_view piece) { return dump.Append(piece); });
    if (!written.ok()) dump.Abandon();
    return written;
  }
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
