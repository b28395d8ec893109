#include "userspace/cli/grouping.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

constexpr Grouping kGroupings[] = {
    kFunctions,
    {GroupBy::kProcess, "process", "Process"},
    kPrograms,
    {GroupBy::kThread, "thread", "Thread"},
    {GroupBy::kBinary, "binary", "Binary"},
    {GroupBy::kCgroup, "cgroup", "Cgroup"},
    {GroupBy::kCpu, "cpu", "CPU"},
};

}  // namespace

absl::StatusOr<Grouping> ParseGrouping(absl::string_view name) {
  for (const Grouping& grouping : kGroupings) {
    if (absl::EqualsIgnoreCase(name, grouping.name)) return grouping;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--by takes ", kGroupingNames, ", not \"", name, "\""));
}

absl::StatusOr<bool> ParseSortByTotal(absl::string_view name) {
  if (name == "self" || name == "total") return name == "total";
  return absl::InvalidArgumentError(
      absl::StrCat("--sort takes self or total, not \"", name, "\". To group rows, use --by"));
}

}  // namespace wideprof
