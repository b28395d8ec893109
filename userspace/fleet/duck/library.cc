#include "userspace/fleet/duck/library.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace wideprof::fleet {
namespace {

absl::StatusOr<void*> Load() {
  void* library = dlopen("$ORIGIN/../lib/libduckdb.so", RTLD_LAZY);
  if (library == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat(
        "can't load DuckDB: ", dlerror(), ". Put libduckdb.so in ../lib, from this program"));
  }
  const absl::string_view version = WIDEPROF_FUNCTION_IN(library, duckdb_library_version)();
  const std::vector<absl::string_view> parts = absl::StrSplit(version, '.');
  int minor = 0;
  if (parts.size() < 2 || !absl::SimpleAtoi(parts[1], &minor) || parts[0] == "v0" ||
      (parts[0] == "v1" && minor < 4)) {
    return absl::FailedPreconditionError(
        absl::StrCat("libduckdb.so is ", version, ": install 1.4 or later"));
  }
  return library;
}

}  // namespace

absl::StatusOr<void*> LoadDuckDb() {
  static const absl::StatusOr<void*> library = Load();
  return library;
}

}  // namespace wideprof::fleet
