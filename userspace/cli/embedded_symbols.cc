#include "userspace/cli/embedded_symbols.h"

#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "exporters/dump/profile_writer.h"
#include "exporters/dump/reader.h"
#include "userspace/base/units.h"
#include "userspace/cli/dump_file.h"
#include "userspace/cli/profile_input.h"

namespace wideprof {

absl::Status CheckCanEmbedSymbols(const std::string& path) {
  if (!DumpFile::IsStream(path)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--with-symbols needs a file. For a pipe, add: | wideprof export - -f wprof");
}

absl::Status EmbedSymbols(const std::string& path, const std::vector<std::string>& symbol_folders,
                          bool is_quiet) {
  ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
  ASSIGN_OR_RETURN(Dump dump, ReadDump(path));
  ASSIGN_OR_RETURN(const auto missing, NameFramesWithProgress(SymbolSourcesWith(symbol_folders),
                                                              *runner, dump.profile));
  for (const std::string& notice : missing) PrintNotice(notice);
  const std::string staged = absl::StrCat(path, ".", getpid(), ".new");
  ASSIGN_OR_RETURN(DumpFile file, DumpFile::Create(staged));
  absl::Status status = ProfileWriter::WriteWhole(
      dump.profile, [&](absl::string_view bytes) { return file.Append(bytes); });
  if (status.ok()) status = file.Sync();
  if (status.ok() && std::rename(staged.c_str(), path.c_str()) != 0) {
    status = ErrnoError(absl::StrCat("can't replace ", path));
  }
  if (!status.ok()) {
    file.Abandon();
    return WithContext(status, absl::StrCat(path, " is whole, but has no symbols"));
  }
  if (!is_quiet) {
    PrintNotice(
        absl::StrCat("added names and lines to ", path, " (", FormatBytes(file.size()), ")"));
  }
  return absl::OkStatus();
}

}  // namespace wideprof
