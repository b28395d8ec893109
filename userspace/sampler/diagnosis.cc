#include "userspace/sampler/diagnosis.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/clock.h"
#include "userspace/sampler/host.h"
#include "userspace/sampler/sampler.h"

namespace wideprof {
namespace {

struct Trial {
  uint64_t samples = 0;
  uint64_t complete = 0;
  uint64_t finished_late = 0;
  StackEnd last_fault = StackEnd::kComplete;
  bool named_kernel_frame = false;
  std::vector<std::string> notices;
};

absl::StatusOr<Trial> ProfileOurselves() {
  constexpr uint64_t kEnoughSamples = 100;
  ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  ASSIGN_OR_RETURN(const auto sampler,
                   Sampler::Create({.tick_ns = 50 * kMillisecondNs}, *loop, *runner));
  SubscriptionConfig config = {.target = {.tid = getpid()}};
  ASSIGN_OR_RETURN(config.events, ResolveEvents({"cpu"}, 499));
  Trial trial = {.notices = sampler->notices()};
  config.sink = [&](const ResolvedSample& sample, EventId, uint64_t) {
    trial.finished_late += sample.head.has_copy;
    ++trial.samples;
    if (sample.end == StackEnd::kComplete) {
      ++trial.complete;
    } else {
      trial.last_fault = sample.end;
    }
    if (!sample.kernel_frames.empty() && sampler->kernel_symbols().Find(sample.kernel_frames[0])) {
      trial.named_kernel_frame = true;
    }
    return true;
  };
  ASSIGN_OR_RETURN(const auto subscription, sampler->Subscribe(std::move(config), MonotonicNs()));
  // Polling without sleep is the workload, in the kernel and out of it.
  for (const int64_t end_ns = MonotonicNs() + 5 * kSecondNs;
       trial.samples < kEnoughSamples && MonotonicNs() < end_ns;) {
    loop->RunOnce(0);
    sampler->Work();
  }
  if (trial.samples == 0) return absl::UnavailableError("the CPU timer fired no sample in 5 s");
  return trial;
}

void AppendTrial(const Trial& trial, std::vector<Finding>& findings) {
  Finding stacks = {
      "user stacks",
      absl::StrCat(trial.complete, " of ", trial.samples, " test samples complete, ",
                   trial.samples - trial.finished_late, " walked in the kernel alone")};
  if (trial.complete * 10 < trial.samples * 9) {
    stacks.is_limited = true;
    absl::StrAppend(&stacks.text, "; the others: ", StackEndDescription(trial.last_fault));
  }
  findings.push_back(std::move(stacks));
  findings.push_back({"kernel stacks",
                      trial.named_kernel_frame
                          ? "named"
                          : "have no names. Use a kernel built with CONFIG_KALLSYMS",
                      !trial.named_kernel_frame});
  for (const std::string& notice : trial.notices) findings.push_back({"host", notice, true});
}

Finding DescribeCpus(const Host& host) {
  return {"machine", absl::StrCat(host.cpus, " CPUs, ", host.platform)};
}

Finding DescribeCgroups() {
  const std::vector<CgroupMount> mounts = CgroupMounts();
  if (mounts.empty()) {
    return {"cgroups", "none mounted, which --cgroup, --unit and --container need", true};
  }
  const bool has_v1 = mounts.back().hierarchy != 0;
  return {"cgroups", mounts.front().hierarchy != 0 ? "v1" : has_v1 ? "v1 and v2" : "v2"};
}

Finding DescribeCounters() {
  const std::vector<CorePmu> pmus = FindCorePmus();
  if (pmus.empty()) return {"counters", absl::StrCat("no CPI: ", kNoPmuCauseAndCure), true};
  std::vector<std::string> working;
  std::vector<std::string> failing;
  for (const char* name : {"cycles", "instructions", "cache-misses", "branch-misses"}) {
    (ResolveEvents({name}, 99).ok() ? working : failing).emplace_back(name);
  }
  std::string text = absl::StrJoin(
      pmus, " and ", [](std::string* out, const CorePmu& pmu) { out->append(pmu.name); });
  if (!working.empty())
    absl::StrAppend(&text, " can sample ", absl::StrJoin(working, ", "),
                    failing.empty() ? "" : ", but");
  if (!failing.empty()) {
    absl::StrAppend(&text, " can't sample ", absl::StrJoin(failing, ", "), ". record -e ",
                    failing[0], " says why");
  }
  return {"counters", text, !failing.empty()};
}

Finding DescribeBinaryCache() {
  const std::string folder = DefaultBinaryCacheFolder();
  const absl::Status status = BinaryCache(folder).NewFile().status();
  if (status.ok()) return {"binary cache", folder};
  return {"binary cache",
          absl::StrCat(status.message(),
                       ", so deleted binaries and those of containers get no "
                       "names. Set XDG_CACHE_HOME to a folder of your own"),
          true};
}

}  // namespace

std::vector<Finding> DescribeMachine() {
  std::vector<Finding> findings = {DescribeCpus(DescribeHost())};
  if (FindCorePmus().empty()) findings.push_back(DescribeCounters());
  return findings;
}

std::vector<Finding> Diagnose() {
  const Host host = DescribeHost();
  std::vector<Finding> findings = {
      DescribeCpus(host),
      {"kernel", absl::StrCat("Linux ", host.kernel, ", with BTF"), false, CheckKernelTypes()},
      {"privileges", "may load BPF programs and read every process", false, CheckPrivileges()},
      {"procfs", "is this pid namespace's", false, CheckProcfs()},
      DescribeCgroups(),
  };
  if (std::ranges::any_of(findings, [](const Finding& each) { return !each.status.ok(); })) {
    return findings;
  }
  const absl::StatusOr<Trial> trial = ProfileOurselves();
  findings.push_back({"sampling", "the BPF programs load and run", false, trial.status()});
  if (trial.ok()) AppendTrial(*trial, findings);
  findings.push_back(DescribeCounters());
  findings.push_back(DescribeBinaryCache());
  return findings;
}

}  // namespace wideprof
