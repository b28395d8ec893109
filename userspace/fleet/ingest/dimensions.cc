#include "userspace/fleet/ingest/dimensions.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "userspace/base/text.h"
#include "userspace/profile/cgroup_names.h"

namespace wideprof::fleet {
namespace {

constexpr BinaryId kUnknown = UINT32_MAX;

bool IsExecutable(const Binary& binary) {
  const absl::string_view name = BaseName(binary.path);
  return binary.kind == Binary::Kind::kFile && !absl::EndsWith(name, ".so") &&
         !absl::StrContains(name, ".so.");
}

std::string LabelOr(const Labels& labels, const std::string& key, absl::string_view otherwise) {
  const auto label = labels.find(key);
  return label != labels.end() && !label->second.empty() ? label->second : ValidUtf8(otherwise);
}

}  // namespace

std::string ServiceOf(const Labels& labels, absl::string_view cgroup, absl::string_view container,
                      absl::string_view otherwise) {
  constexpr size_t kIdDigits = 64;
  constexpr size_t kShortIdDigits = 12;
  if (container.size() == kIdDigits) container = container.substr(0, kShortIdDigits);
  const std::string name = container.empty() ? UnitOfCgroup(cgroup) : std::string(container);
  return LabelOr(labels, "service", name.empty() ? otherwise : name);
}

Source SourceOfDump(const Host& host, const Delivery& delivery) {
  Source source = {.labels = delivery.labels};
  for (const auto& [key, value] : host.labels)
    source.labels.emplace(ValidUtf8(key), ValidUtf8(value));
  source.values[kHost] = delivery.host.empty() ? ValidUtf8(host.name) : delivery.host;
  source.values[kHostId] = delivery.host_id;
  source.values[kPlatform] = ValidUtf8(host.platform);
  source.values[kArchitecture] = ValidUtf8(host.architecture);
  source.values[kKernel] = ValidUtf8(host.kernel);
  source.values[kCampaign] = delivery.campaign;
  return source;
}

std::vector<std::string> MainBuildIds(const Profile& profile) {
  std::vector<char> is_executable;
  is_executable.reserve(profile.binaries.size());
  for (const Binary& binary : profile.binaries) is_executable.push_back(IsExecutable(binary));
  // A thread's first stacks tell as much as all would.
  constexpr uint8_t kMaxTries = 32;
  std::vector<uint8_t> tries(profile.threads.size());
  absl::flat_hash_map<std::pair<uint32_t, absl::string_view>, BinaryId> of_process;
  for (const Sample& sample : profile.samples) {
    if (tries[sample.thread] == kMaxTries) continue;
    BinaryId outermost = kUnknown;
    for (StackId at = sample.stack; at != kEmptyStack; at = profile.stack_nodes[at].caller) {
      const BinaryId binary = profile.frames[profile.stack_nodes[at].frame].binary;
      if (is_executable[binary]) outermost = binary;
    }
    tries[sample.thread] = outermost == kUnknown ? tries[sample.thread] + 1 : kMaxTries;
    const Thread& thread = profile.threads[sample.thread];
    if (outermost != kUnknown) of_process.try_emplace({thread.pid, thread.process_name}, outermost);
  }
  std::vector<std::string> build_ids;
  for (const Thread& thread : profile.threads) {
    const auto found = of_process.find({thread.pid, thread.process_name});
    build_ids.push_back(found == of_process.end() ? "" : profile.binaries[found->second].build_id);
  }
  return build_ids;
}

Source SourceOfSamples(Source of_dump, const Event& event, const Thread& thread,
                       const std::string& main_build_id) {
  auto& values = of_dump.values;
  values[kEvent] = ValidUtf8(event.name);
  values[kUnit] = ValidUtf8(event.unit);
  values[kCoreType] = ValidUtf8(event.core_type);
  values[kService] =
      ServiceOf(of_dump.labels, thread.cgroup, thread.container, thread.process_name);
  values[kVersion] = LabelOr(of_dump.labels, "version", main_build_id);
  values[kProcess] = ValidUtf8(thread.process_name);
  values[kCgroup] = ValidUtf8(thread.cgroup);
  values[kContainer] = ValidUtf8(thread.container);
  values[kPod] = PodOfCgroup(thread.cgroup);
  return of_dump;
}

}  // namespace wideprof::fleet
