#include "userspace/symbolize/symbolizer.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/parallel.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbolize/binary_naming.h"

namespace wideprof {
namespace {

// The frames of all the binaries with one content.
struct Task {
  std::vector<BinaryId> binaries;
  std::vector<Frame*> frames;
  absl::StatusOr<SymbolStatus> status;
};

// Largest first, so that the longest jobs start first.
std::vector<Task> PlanTasks(Profile& profile, std::vector<SymbolStatus>& statuses) {
  std::vector<Task> tasks;
  std::vector<int> task_of_binary(profile.binaries.size(), -1);
  absl::flat_hash_map<std::string, int> task_of_content;
  for (BinaryId id = 0; id < profile.binaries.size(); ++id) {
    const Binary& binary = profile.binaries[id];
    if (binary.kind != Binary::Kind::kFile && binary.kind != Binary::Kind::kKernel) continue;
    if (!IsContentHash(binary.sha256) && !IsBuildId(binary.build_id)) {
      if (binary.kind == Binary::Kind::kFile) statuses[id].lookup = Lookup::kUnhashed;
      continue;
    }
    const auto [entry, added] = task_of_content.try_emplace(
        absl::StrCat(static_cast<int>(binary.kind), binary.sha256, " ", binary.build_id),
        tasks.size());
    if (added) tasks.emplace_back();
    tasks[task_of_binary[id] = entry->second].binaries.push_back(id);
  }
  for (Frame& frame : profile.frames) {
    const int task = task_of_binary[frame.binary];
    if (task < 0) continue;
    const bool is_kernel = profile.binaries[frame.binary].kind == Binary::Kind::kKernel;
    if (frame.locations.empty() ? !is_kernel : frame.locations.back().file.empty()) {
      tasks[task].frames.push_back(&frame);
    } else if (!frame.locations.empty()) {
      statuses[frame.binary].quality = SymbolQuality::kLines;
    }
  }
  std::erase_if(tasks, [](const Task& task) { return task.frames.empty(); });
  std::ranges::sort(tasks, std::greater(),
                    [&](const Task& task) { return profile.binaries[task.binaries[0]].size; });
  return tasks;
}

void SortByOffset(std::vector<Frame*>& frames) {
  // With the keys at hand, since following the pointers would miss the cache at each step.
  std::vector<std::pair<uint64_t, Frame*>> keyed;
  keyed.reserve(frames.size());
  for (Frame* frame : frames) keyed.emplace_back(frame->offset, frame);
  std::ranges::sort(keyed, {}, &std::pair<uint64_t, Frame*>::first);
  for (size_t i = 0; i < frames.size(); ++i) frames[i] = keyed[i].second;
}

std::vector<std::string> OwnPaths(const SymbolSources& sources, const Profile& profile,
                                  const Task& task) {
  if (profile.binaries[task.binaries[0]].kind == Binary::Kind::kKernel) {
    const std::string& kernel = profile.header.host.kernel;
    const std::string release = kernel.substr(0, kernel.find_first_of(" /"));
    return {absl::StrCat(sources.system_debug_folder, "/boot/vmlinux-", release),
            absl::StrCat(sources.system_debug_folder, "/lib/modules/", release, "/vmlinux"),
            absl::StrCat("/lib/modules/", release, "/build/vmlinux")};
  }
  std::vector<std::string> paths;
  for (const BinaryId id : task.binaries) {
    const std::string& path = profile.binaries[id].path;
    if (absl::StartsWith(path, "/")) paths.push_back(path);
  }
  return paths;
}

}  // namespace

absl::StatusOr<std::vector<SymbolStatus>> Symbolize(const SymbolSources& sources, JobRunner& runner,
                                                    Profile& profile) {
  SearchContext context(sources, runner);
  for (const std::string& folder : sources.folders) {
    RETURN_IF_ERROR(context.loose_files.List(folder));
  }
  std::vector<SymbolStatus> statuses(profile.binaries.size());
  std::vector<Task> tasks = PlanTasks(profile, statuses);
  // These threads only wait for jobs, which with debuginfod mostly wait too.
  const size_t at_once =
      std::clamp<size_t>(UsableCpus() + 1, context.debuginfod.is_on() ? 8 : 2, 16);
  const auto run = [&](size_t i, size_t) {
    Task& task = tasks[i];
    SortByOffset(task.frames);
    task.status = NameFramesOf(profile.binaries[task.binaries[0]], OwnPaths(sources, profile, task),
                               task.frames, context);
  };
  ParallelFor(tasks.size(), run, at_once);
  for (const Task& task : tasks) {
    RETURN_IF_ERROR(task.status.status());
    for (const BinaryId id : task.binaries) {
      const SymbolQuality had = statuses[id].quality;
      statuses[id] = *task.status;
      statuses[id].quality = std::max(had, task.status->quality);
    }
  }
  return statuses;
}

}  // namespace wideprof
