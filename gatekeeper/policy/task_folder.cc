#include "gatekeeper/policy/task_folder.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace wideprof {
namespace {

// The task chooses its name, but the kernel escapes the newlines in that.
absl::string_view FieldOf(absl::string_view status, absl::string_view name) {
  const size_t at = status.find(absl::StrCat("\n", name, ":"));
  if (at == absl::string_view::npos) return "";
  status.remove_prefix(at + name.size() + 2);
  return status.substr(0, status.find('\n'));
}

std::vector<uint32_t> NumbersOf(absl::string_view field) {
  std::vector<uint32_t> numbers;
  for (const absl::string_view word : absl::StrSplit(field, '\t', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &numbers.emplace_back())) return {};
  }
  return numbers;
}

}  // namespace

absl::StatusOr<TaskFolder> TaskFolder::Open(uint32_t id) {
  ASSIGN_OR_RETURN(Fd folder, OpenFile(absl::StrCat("/proc/", id), O_RDONLY | O_DIRECTORY));
  return TaskFolder(std::move(folder));
}

absl::StatusOr<Fd> TaskFolder::OpenEntry(const char* name) const {
  Fd entry(openat(folder_.get(), name, O_RDONLY | O_CLOEXEC));
  if (!entry.valid()) return ErrnoError(absl::StrCat("can't open its ", name));
  return entry;
}

absl::StatusOr<std::string> TaskFolder::Read(const char* name) const {
  ASSIGN_OR_RETURN(const Fd entry, OpenEntry(name));
  return ReadAll(entry.get(), 1 << 20);
}

absl::StatusOr<TaskStatus> TaskFolder::ReadStatus() const {
  ASSIGN_OR_RETURN(const std::string text, Read("status"));
  TaskStatus status = {NumbersOf(FieldOf(text, "Uid")), NumbersOf(FieldOf(text, "Gid")),
                       NumbersOf(FieldOf(text, "NSpid"))};
  if (status.uids.size() != 4 || status.gids.size() != 4 || status.ids.empty() ||
      !absl::SimpleAtoi(FieldOf(text, "Tgid"), &status.pid) ||
      !absl::SimpleHexAtoi(FieldOf(text, "CapPrm"), &status.permitted_capabilities) ||
      !absl::SimpleHexAtoi(FieldOf(text, "CapEff"), &status.effective_capabilities)) {
    return absl::DataLossError("its status lacks a field");
  }
  return status;
}

uint32_t InodeOf(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

std::vector<Fd> NamespaceAndAncestors(Fd innermost) {
  std::vector<Fd> chain;
  for (Fd next = std::move(innermost); next.valid();
       next = Fd(ioctl(chain.back().get(), NS_GET_PARENT))) {
    chain.push_back(std::move(next));
  }
  return chain;
}

}  // namespace wideprof
