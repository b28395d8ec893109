// Writes the dumps of an invented fleet to OUT/dumps, and its binaries to OUT/binaries.
//
//   make_fleet OUT [hosts=4] [hours=2] [dumps=2] [samples=500] [services=2] [width=12]
//                  [branching=35] [seed=1]
//
// `dumps` are for each host and hour, from 2026-06-01 00:00 UTC, and `samples` for each dump.
// `width` is how many functions a program has in each of its 40 layers, and `branching` the
// percentage of them that have several callees.
//
// Host N runs service N % services, and beside it a log shipper and a kernel thread. Half of the
// hosts go from version 1.0 to 1.1 at half time. In 1.1 of the first service, a tenth of the
// samples are in a new function, ValidateTwice. CPI is 0.8, 1.0 or 1.2 by platform, plus 0.1 for
// each service before the host's.
#include <fcntl.h>

#include <array>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "exporters/dump/writer.h"
#include "tests/fleet/generator/program.h"
#include "userspace/base/clock.h"
#include "userspace/base/durable.h"
#include "userspace/fleet/store/mix.h"
#include "userspace/fleet/store/try_in_parallel.h"
#include "userspace/profile/gauges.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kStartNs = 1'780'272'000 * kSecondNs;
constexpr int64_t kWindowNs = 60 * kSecondNs;
constexpr uint32_t kHz = 19;
constexpr int64_t kPeriodNs = kSecondNs / kHz;
constexpr uint32_t kWorkers = 16;
constexpr std::array kServices = {"checkout", "search", "ads",     "feed", "auth",
                                  "billing",  "media",  "maps",    "mail", "chat",
                                  "ranking",  "ledger", "gateway", "cache"};
constexpr std::array kPlatforms = {"AMD EPYC 9654", "Intel Xeon Platinum 8480", "Neoverse-V2"};
constexpr std::array kZones = {"eu", "us", "asia", "us"};

using Settings = std::map<std::string, uint32_t>;

struct Fleet {
  Program kernel;
  Program library;
  Program shipper;
  std::vector<std::array<Program, 2>> services;
};

std::string ServiceName(size_t service) {
  const size_t round = service / kServices.size();
  return absl::StrCat(kServices[service % kServices.size()],
                      round == 0 ? "" : absl::StrCat(round + 1));
}

absl::StatusOr<Fleet> Invent(const std::string& folder, const Settings& settings) {
  const uint32_t width = settings.at("width");
  const uint64_t seed = settings.at("seed");
  const std::vector<std::string> calls = {"do_syscall_64", "asm_exc_page_fault",
                                          "asm_common_interrupt", "kthread"};
  const std::vector<std::string> shared = {"memmove",       "malloc",
                                           "free",          "XXH64",
                                           "memcmp",        "ZSTD_compress",
                                           "strlen",        "write",
                                           "read",          "pthread_mutex_lock",
                                           "SHA256_Update", "grpc_call_start_batch"};
  const auto application = [&](const std::string& name, uint32_t own_width, uint64_t number) {
    return Program::Invent({name + "_",
                            {"main"},
                            40,
                            own_width,
                            14,
                            static_cast<uint32_t>(shared.size()),
                            5,
                            settings.at("branching")},
                           Mix(seed, number));
  };
  Fleet fleet = {Program::Invent({"kernel_", calls, 10, width, 2, 0, 0}, Mix(seed, 1)),
                 Program::Invent({"common_", shared, 5, width, 0, 3, 12}, Mix(seed, 2)),
                 application("shipper", width / 4 + 1, 3)};
  fleet.kernel.binary = {Binary::Kind::kKernel, "[kernel]"};
  for (size_t i = 0; i < settings.at("services"); ++i) {
    const Program program = application(ServiceName(i), width, 10 + i);
    fleet.services.push_back({program, program});
  }
  fleet.services[0][1].functions.push_back({"ValidateTwice"});
  RETURN_IF_ERROR(MakeFolders(folder + "/1.0"));
  RETURN_IF_ERROR(MakeFolders(folder + "/1.1"));
  RETURN_IF_ERROR(fleet.library.Build(folder + "/libcommon.so.1", 256));
  RETURN_IF_ERROR(fleet.shipper.Build(folder + "/shipper", 256));
  for (size_t i = 0; i < 2 * fleet.services.size(); ++i) {
    RETURN_IF_ERROR(fleet.services[i / 2][i % 2].Build(
        absl::StrCat(folder, "/1.", i % 2, "/", ServiceName(i / 2)), 256 + i % 2 * 512));
  }
  return fleet;
}

// Draws the stacks of one dump.
class Window {
 public:
  Window(const Fleet& fleet, const Program& service, DumpWriter& writer, Random& random)
      : programs_{&service, &fleet.shipper, &fleet.library, &fleet.kernel},
        writer_(writer),
        random_(random) {
    for (const Program* program : programs_) writer.AddBinary(program->binary);
  }

  enum Part : uint32_t { kService, kShipper, kLibrary, kKernel };

  absl::Span<const FrameId> Draw(Part part) {
    stack_.clear();
    uint32_t function = part == kKernel ? 3 : 0;
    const bool regresses = part == kService &&
                           programs_[part]->functions.back().name == "ValidateTwice" &&
                           random_.Percent(10);
    while (true) {
      const Program::Function& at = programs_[part]->functions[function];
      if (at.calls.empty() || random_.Percent(at.self_percent)) break;
      size_t choice = 0;
      while (choice + 1 < at.calls.size() && random_.Percent(33)) ++choice;
      const Program::Call& call = at.calls[choice];
      Push(part, function, call.line * kBytesPerLine + 7);
      if (call.leaves_program) part = part == kLibrary ? kKernel : kLibrary;
      function =
          regresses && stack_.size() == 8 ? programs_[part]->functions.size() - 1 : call.function;
    }
    Push(part, function, (random_.Skewed(64) * 37 + function) % 64 * 4);
    return stack_;
  }

 private:
  void Push(Part part, uint32_t function, uint32_t byte) {
    const auto [entry, added] =
        frames_.try_emplace(uint64_t{part} << 60 | uint64_t{function} << 16 | byte);
    if (added) {
      const Program& program = *programs_[part];
      entry->second =
          writer_.AddFrame(part == kKernel ? Frame{part, byte, {{program.functions[function].name}}}
                                           : Frame{part, program.OffsetOf(function, byte)});
    }
    stack_.push_back(entry->second);
  }

  const std::array<const Program*, 4> programs_;
  DumpWriter& writer_;
  Random& random_;
  absl::flat_hash_map<uint64_t, FrameId> frames_;
  std::vector<FrameId> stack_;
};

std::vector<CounterTotal> Counters(uint64_t cpu_ns, double cpi) {
  const uint64_t cycles = cpu_ns * 3;
  return {{"cycles", "", cycles, kWindowNs, kWindowNs},
          {"instructions", "", static_cast<uint64_t>(cycles / cpi), kWindowNs, kWindowNs}};
}

std::string MakeDump(const Fleet& fleet, const Settings& settings, uint32_t host, uint32_t turn) {
  Random random(Mix(Mix(settings.at("seed"), host), turn));
  const uint32_t samples = settings.at("samples");
  const uint32_t service = host % fleet.services.size();
  const uint32_t place = host / fleet.services.size();
  const bool is_new = place % 2 == 1 && 2 * turn >= settings.at("hours") * settings.at("dumps");
  const uint32_t cpus = samples / (kHz * 60) + 1;
  const int64_t interval_ns = 3600 * kSecondNs / settings.at("dumps");
  const uint32_t platform = place / 2 % kPlatforms.size();
  DumpWriter writer({.host = {.name = absl::StrFormat("host-%03d", host),
                              .kernel = "6.1.0",
                              .architecture = platform == 2 ? "aarch64" : "x86_64",
                              .platform = kPlatforms[platform],
                              .cpus = cpus,
                              .labels = {{"version", is_new ? "1.1" : "1.0"},
                                         {"zone", kZones[place / 3 % kZones.size()]}}},
                     .start_unix_ns = kStartNs + turn * interval_ns +
                                      static_cast<int64_t>(Mix(host, 1) % interval_ns),
                     .target = "the whole machine",
                     .events = {{"cpu", "nanoseconds", "", kHz}}});
  const std::string name = ServiceName(service);
  const std::string cgroup = absl::StrCat("/system.slice/", name, ".service");
  for (uint32_t i = 0; i < kWorkers; ++i)
    writer.AddThread({.pid = 100,
                      .tid = 100 + i,
                      .process_name = name,
                      .thread_name = "worker",
                      .cgroup = cgroup});
  writer.AddThread({.pid = 50,
                    .tid = 50,
                    .process_name = "shipper",
                    .thread_name = "shipper",
                    .cgroup = "/system.slice/shipper.service"});
  writer.AddThread({.pid = 9,
                    .tid = 9,
                    .process_name = "kworker/0:1",
                    .thread_name = "kworker/0:1",
                    .cgroup = "/"});
  Window window(fleet, fleet.services[service][is_new], writer, random);
  uint64_t service_ns = 0;
  Totals totals = {.unsampled = {{.idle = cpus * kHz * 60 - samples}}};
  for (uint32_t i = 0; i < samples; ++i) {
    const uint32_t kind = random.Below(100);
    const auto part = kind < 92 ? Window::kService : kind < 97 ? Window::kShipper : Window::kKernel;
    if (part == Window::kService) service_ns += kPeriodNs;
    absl::Span<const FrameId> stack = window.Draw(part);
    const bool is_broken = random.Below(500) == 0;
    if (is_broken) stack = stack.last(std::min<size_t>(stack.size(), 3));
    writer.AddSample({.time_us = kWindowNs / 1000 * i / samples,
                      .weight = kPeriodNs,
                      .thread = part == Window::kService ? random.Below(kWorkers)
                                                         : kWorkers + (part == Window::kKernel),
                      .cpu = static_cast<uint16_t>(i % cpus),
                      .end = is_broken ? StackEnd::kNoUnwindInfo : StackEnd::kComplete},
                     stack);
  }
  const double cpi = 0.8 + 0.2 * platform + 0.1 * service;
  totals.duration_ns = kWindowNs;
  if (random.Percent(10)) totals.unsampled[0].lost["buffer_full"] = 1 + samples / 1000;
  totals.counters = Counters(samples * kPeriodNs, cpi);
  totals.cost = {.bpf_ns = samples * uint64_t{8000}, .process_ns = samples * uint64_t{4000}};
  totals.cgroups = {{cgroup, service_ns, Counters(service_ns, cpi)}};
  writer.AddGauge({kWindowNs / 1000, kBusyCpuGauge, samples * 1.0 * kPeriodNs / kSecondNs});
  return writer.TakeLastChunk(totals);
}

absl::Status MakeFleet(const std::string& out, const Settings& settings) {
  ASSIGN_OR_RETURN(const Fleet fleet, Invent(out + "/binaries", settings));
  RETURN_IF_ERROR(MakeFolders(out + "/dumps"));
  const uint32_t hosts = settings.at("hosts");
  return TryInParallel(
      hosts * settings.at("hours") * settings.at("dumps"), [&](size_t i) -> absl::Status {
        const std::string path =
            absl::StrFormat("%s/dumps/%05d-host-%03d.wprof", out, i / hosts, i % hosts);
        ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));
        return WriteAll(file.get(), MakeDump(fleet, settings, i % hosts, i / hosts));
      });
}

}  // namespace
}  // namespace wideprof::fleet

int main(int argc, char** argv) {
  wideprof::fleet::Settings settings = {{"hosts", 4},      {"hours", 2},    {"dumps", 2},
                                        {"samples", 500},  {"services", 2}, {"width", 12},
                                        {"branching", 35}, {"seed", 1}};
  bool is_usage = argc >= 2;
  for (int i = 2; i < argc; ++i) {
    const std::pair<std::string, std::string> setting = absl::StrSplit(argv[i], '=');
    is_usage &= settings.contains(setting.first) &&
                absl::SimpleAtoi(setting.second, &settings[setting.first]) &&
                settings[setting.first] != 0;
  }
  if (!is_usage) {
    absl::FPrintF(
        stderr,
        "usage: make_fleet OUT [{hosts|hours|dumps|samples|services|width|branching|seed}=N]...\n");
    return 2;
  }
  const absl::Status status = wideprof::fleet::MakeFleet(argv[1], settings);
  if (!status.ok()) absl::FPrintF(stderr, "make_fleet: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
