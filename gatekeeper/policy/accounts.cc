#include "gatekeeper/policy/accounts.h"

#include <grp.h>
#include <pwd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gatekeeper/policy/caller.h"

namespace wideprof {
namespace {

bool ParseId(const std::string& text, uint32_t& id) {
  return absl::SimpleAtoi(text, &id) && id != Caller::kNoId;
}

absl::Status Unknown(absl::string_view kind, absl::string_view name) {
  return absl::NotFoundError(
      absl::StrCat("there is no ", kind, " \"", name, "\". Create it, or write its numeric id"));
}

}  // namespace

absl::StatusOr<uint32_t> FindUser(const std::string& name) {
  if (uint32_t id = 0; ParseId(name, id)) return id;
  if (const passwd* user = getpwnam(name.c_str())) return user->pw_uid;
  return Unknown("user", name);
}

absl::StatusOr<uint32_t> FindGroup(const std::string& name) {
  if (uint32_t id = 0; ParseId(name, id)) return id;
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  return Unknown("group", name);
}

std::vector<SubordinateUids> ParseSubordinateUids(absl::string_view text) {
  std::vector<SubordinateUids> ranges;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, ':');
    SubordinateUids range;
    if (fields.size() != 3 || !ParseId(fields[1], range.first) ||
        !ParseId(fields[2], range.count)) {
      continue;
    }
    // The range of a user who is gone is still one account.
    range.owner = FindUser(fields[0]).value_or(range.first);
    ranges.push_back(range);
  }
  return ranges;
}

}  // namespace wideprof
