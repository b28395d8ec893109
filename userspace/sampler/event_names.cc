#include "userspace/sampler/event_names.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

struct CommonEvent {
  const char* name;
  const char* alias;
  perf_type_id type;
  uint64_t config;
};

constexpr CommonEvent kCommonEvents[] = {
    {"cpu", "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"cpu", "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
};

// Linking to it would have every run relocate its megabytes of tables.
absl::StatusOr<NamedEvent> AskLibpfm(const std::string& name) {
  void* library = dlopen("libpfm.so.4", RTLD_NOW);
  if (library == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat(
        "\"", name, "\" is not a common event, and the CPU's own names need libpfm4. Install it"));
  }
  const absl::Cleanup unload = [library] { dlclose(library); };
#define PFM(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))
  NamedEvent event = {name};
  event.attributes.size = sizeof event.attributes;
  pfm_perf_encode_arg_t request = {.attr = &event.attributes, .size = sizeof request};
  int error = PFM(pfm_initialize)();
  if (error == PFM_SUCCESS) {
    error = PFM(pfm_get_os_event_encoding)(name.c_str(), PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                           PFM_OS_PERF_EVENT, &request);
    PFM(pfm_terminate)();
  }
  if (error == PFM_SUCCESS) return event;
  if (error != PFM_ERR_NOTFOUND) {
    return absl::InvalidArgumentError(
        absl::StrCat("libpfm4 refuses event \"", name, "\": ", PFM(pfm_strerror)(error)));
  }
#undef PFM
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no event \"", name,
      "\". Try cpu, cycles, instructions, cache-misses, branch-misses, page-faults, or a libpfm4 "
      "name of this CPU"));
}

}  // namespace

absl::StatusOr<NamedEvent> FindEvent(const std::string& name) {
  for (const CommonEvent& common : kCommonEvents) {
    if (absl::EqualsIgnoreCase(name, common.name) ||
        (common.alias != nullptr && absl::EqualsIgnoreCase(name, common.alias))) {
      return NamedEvent{common.name, {.type = common.type, .config = common.config}};
    }
  }
  return AskLibpfm(name);
}

}  // namespace wideprof
