#include "userspace/symbolize/symbolizer.h"

#include <poll.h>

#include <algorithm>
#include <filesystem>
#include <list>
#include <map>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "userspace/base/text.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbolize/binary_cache.h"

namespace wideprof {
namespace {

using PathsBySize = absl::flat_hash_map<uint64_t, std::vector<std::string>>;

// The unnamed frames of all the binaries with one content.
struct Task {
  std::vector<BinaryId> binaries;
  std::vector<FrameId> frames;
  size_t answered = 0;
  Lookup lookup = Lookup::kUnparsable;  // until its job says otherwise
};

absl::StatusOr<PathsBySize> ListFiles(const std::vector<std::string>& folders) {
  namespace fs = std::filesystem;
  PathsBySize paths;
  for (const std::string& folder : folders) {
    std::error_code error;
    for (fs::recursive_directory_iterator
             entry(folder, fs::directory_options::skip_permission_denied, error),
         end;
         !error && entry != end; entry.increment(error)) {
      std::error_code not_regular;
      const uint64_t size = entry->file_size(not_regular);
      if (!not_regular) paths[size].push_back(entry->path());
    }
    if (error) return ErrnoError(absl::StrCat("can't read symbols from ", folder), error.value());
  }
  return paths;
}

// Largest last, so that taking from the back starts the longest jobs first.
std::vector<Task> PlanTasks(const Profile& profile, std::vector<Lookup>& lookups) {
  std::vector<Task> tasks;
  std::vector<int> task_of_binary(profile.binaries.size(), -1);
  absl::flat_hash_map<absl::string_view, int> task_of_content;
  for (BinaryId id = 0; id < profile.binaries.size(); ++id) {
    const Binary& binary = profile.binaries[id];
    if (binary.kind != Binary::Kind::kFile) continue;
    if (!IsContentHash(binary.sha256)) {
      lookups[id] = Lookup::kUnhashed;
      continue;
    }
    const auto [entry, added] = task_of_content.try_emplace(binary.sha256, tasks.size());
    if (added) tasks.emplace_back();
    tasks[task_of_binary[id] = entry->second].binaries.push_back(id);
  }
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    const int task = task_of_binary[profile.frames[id].binary];
    if (task >= 0 && profile.frames[id].locations.empty()) tasks[task].frames.push_back(id);
  }
  std::erase_if(tasks, [](const Task& task) { return task.frames.empty(); });
  std::sort(tasks.begin(), tasks.end(), [&](const Task& a, const Task& b) {
    return profile.binaries[a.binaries[0]].size < profile.binaries[b.binaries[0]].size;
  });
  return tasks;
}

// Also puts the task's frames in the order of the request's offsets.
NamingRequest MakeRequest(const SymbolSources& sources, const PathsBySize& files,
                          const Profile& profile, Task& task) {
  const Binary& binary = profile.binaries[task.binaries[0]];
  NamingRequest request = {.sha256 = binary.sha256, .size = binary.size};
  for (const BinaryId id : task.binaries) {
    const std::string& path = profile.binaries[id].path;
    if (absl::StartsWith(path, "/")) request.paths.push_back(path);
  }
  request.paths.push_back(BinaryCache(sources.binary_cache_folder).PathOf(binary.sha256));
  if (const auto found = files.find(binary.size); found != files.end()) {
    request.paths.insert(request.paths.end(), found->second.begin(), found->second.end());
  }
  if (binary.build_id.size() > 2) {
    const std::string below = absl::StrCat("/.build-id/", binary.build_id.substr(0, 2), "/",
                                           binary.build_id.substr(2), ".debug");
    for (const std::string& folder : sources.folders) request.debug_paths.push_back(folder + below);
    request.debug_paths.push_back(sources.system_debug_folder + below);
  }
  std::sort(task.frames.begin(), task.frames.end(), [&](FrameId a, FrameId b) {
    return profile.frames[a].offset < profile.frames[b].offset;
  });
  for (const FrameId id : task.frames) request.offsets.push_back(profile.frames[id].offset);
  return request;
}

// Returns whether the job still runs.
bool ReceiveNames(Job& job, Task& task, Profile& profile) {
  const auto on_run = [&](const NamedRun& run) {
    for (uint64_t i = 0; i < run.count && task.answered < task.frames.size(); ++i) {
      Frame& frame = profile.frames[task.frames[task.answered++]];
      if (!run.name.empty()) frame.locations.push_back({.function = std::string(run.name)});
      frame.function_offset = run.function_offset;
    }
  };
  return job.Receive([&](absl::string_view reply) {
    ReadNamingReply(reply, task.lookup, on_run);
  }) == Job::State::kRunning;
}

const char* CauseAndCure(Lookup lookup) {
  switch (lookup) {
    case Lookup::kFound:
      return "their symbols were stripped. Install their debug packages (-dbgsym or -debuginfo)";
    case Lookup::kNotFound:
      return "the files are missing here, or have changed. Give a folder with copies: --symbols "
             "DIR";
    case Lookup::kDenied:
      return "you may not read the files. Run as their owner, or give copies: --symbols DIR";
    case Lookup::kUnhashed:
      return "the files could not be read during the recording";
    case Lookup::kUnparsable:
      break;
  }
  return "the files are not valid ELF, or took too long to read";
}

}  // namespace

absl::StatusOr<std::vector<Lookup>> Symbolize(const SymbolSources& sources, JobRunner& runner,
                                              Profile& profile) {
  ASSIGN_OR_RETURN(const PathsBySize files, ListFiles(sources.folders));
  std::vector<Lookup> lookups(profile.binaries.size(), Lookup::kFound);
  std::vector<Task> waiting = PlanTasks(profile, lookups);
  const size_t max_jobs = std::clamp(std::thread::hardware_concurrency() + 1, 2U, 32U);
  std::list<std::pair<Job, Task>> running;
  while (!waiting.empty() || !running.empty()) {
    for (; !waiting.empty() && running.size() < max_jobs; waiting.pop_back()) {
      Task& task = waiting.back();
      ASSIGN_OR_RETURN(Job job, StartNamingJob(runner, MakeRequest(sources, files, profile, task)));
      running.emplace_back(std::move(job), std::move(task));
    }
    std::vector<pollfd> sockets;
    for (const auto& [job, task] : running) sockets.push_back({job.fd(), POLLIN, 0});
    poll(sockets.data(), sockets.size(), /*timeout=*/1000);  // Receive notices deadlines
    for (auto entry = running.begin(); entry != running.end();) {
      auto& [job, task] = *entry;
      if (ReceiveNames(job, task, profile)) {
        ++entry;
        continue;
      }
      for (const BinaryId id : task.binaries) lookups[id] = task.lookup;
      entry = running.erase(entry);
    }
  }
  return lookups;
}

std::vector<std::string> DescribeMissingSymbols(const Profile& profile,
                                                const std::vector<Lookup>& lookups) {
  constexpr size_t kMaxListed = 4;
  constexpr double kLeastStrippedPercent = 0.5;  // nearly every profile has a little
  std::vector<uint64_t> unnamed(profile.binaries.size());
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack) continue;
    const Frame& leaf = profile.frames[profile.stack_nodes[sample.stack].frame];
    if (leaf.locations.empty()) ++unnamed[leaf.binary];
  }
  std::map<Lookup, std::map<absl::string_view, double>> percents;
  for (BinaryId id = 0; id < unnamed.size(); ++id) {
    const Binary& binary = profile.binaries[id];
    if (unnamed[id] == 0 || binary.kind != Binary::Kind::kFile) continue;
    percents[lookups[id]][BaseName(binary.path)] += 100.0 * unnamed[id] / profile.samples.size();
  }
  std::vector<std::string> lines;
  for (const auto& [lookup, by_name] : percents) {
    std::vector<std::pair<absl::string_view, double>> largest(by_name.begin(), by_name.end());
    std::stable_sort(largest.begin(), largest.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    double sum = 0;
    std::vector<std::string> listed;
    for (const auto& [name, percent] : largest) {
      sum += percent;
      if (listed.size() < kMaxListed) listed.push_back(absl::StrFormat("%s %.1f%%", name, percent));
    }
    if (lookup == Lookup::kFound && sum < kLeastStrippedPercent) continue;
    if (largest.size() > kMaxListed) {
      listed.push_back(absl::StrCat("and ", largest.size() - kMaxListed, " more"));
    }
    lines.push_back(absl::StrFormat("%.1f%% of samples are in functions with no name (%s): %s", sum,
                                    absl::StrJoin(listed, ", "), CauseAndCure(lookup)));
  }
  return lines;
}

}  // namespace wideprof
