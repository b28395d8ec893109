#include "userspace/cli/profile_input.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <set>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "exporters/any/reader.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/profile/filter.h"
#include "userspace/profile/merge.h"
#include "userspace/symbolize/binary_cache.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof {
namespace {

absl::StatusOr<std::vector<uint32_t>> ParsePids(const std::vector<std::string>& lists) {
  std::vector<uint32_t> pids;
  for (const std::string& list : lists) {
    for (const absl::string_view pid : absl::StrSplit(list, ',')) {
      if (absl::SimpleAtoi(pid, &pids.emplace_back())) continue;
      return absl::InvalidArgumentError(absl::StrCat("-p takes process ids, and \"", pid,
                                                     "\" is not one. For a name, use --process"));
    }
  }
  return pids;
}

absl::StatusOr<LoadedProfile> ReadAndMerge(const std::vector<std::string>& paths) {
  LoadedProfile loaded = {.file_count = paths.size()};
  std::vector<Profile> profiles;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(Dump dump, ReadAnyProfile(path == "-" ? "/dev/stdin" : path));
    if (!dump.whole) {
      PrintNotice(absl::StrCat(path,
                               " is incomplete (its recording was killed or still runs, or the "
                               "file was cut short): using its first ",
                               FormatDurationNs(dump.profile.totals.duration_ns)));
    }
    loaded.has_foreign_file |= dump.format_version == 0;
    loaded.whole &= dump.whole;
    loaded.file_bytes += dump.file_bytes;
    loaded.format_version = std::max(loaded.format_version, dump.format_version);
    profiles.push_back(std::move(dump.profile));
  }
  std::vector<std::vector<Event>> events_of_dumps;
  events_of_dumps.reserve(profiles.size());
  std::set<std::tuple<std::string, std::string, std::string>> distinct;
  for (const Profile& profile : profiles) {
    for (const Event& event : events_of_dumps.emplace_back(profile.header.events)) {
      distinct.emplace(event.name, event.unit, event.core_type);
    }
  }
  if (distinct.size() > kMaxEvents) {
    return absl::OutOfRangeError(
        absl::StrCat("these files have more than ", kMaxEvents, " events: read fewer at once"));
  }
  loaded.profile = MergeProfiles(std::move(profiles));
  loaded.pairs = FindEventPairs(loaded.profile.header.events, events_of_dumps);
  return loaded;
}

// An empty `wanted` takes the first.
absl::StatusOr<Event> ChooseEvent(const std::vector<Event>& events, absl::string_view wanted) {
  if (events.empty()) return absl::NotFoundError("the dump has no events");
  std::vector<absl::string_view> names;
  for (const Event& event : events) {
    if (absl::EqualsIgnoreCase(event.name, wanted)) return event;
    if (!absl::c_linear_search(names, event.name)) names.emplace_back(event.name);
  }
  const std::string listed = absl::StrJoin(names, ", ");
  if (!wanted.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the dump has no event \"", wanted, "\". It has: ", listed));
  }
  if (names.size() > 1) {
    PrintNotice(absl::StrCat("showing the first of the events ", listed, ": choose with -e"));
  }
  return events[0];
}

// Nothing says whose a lost firing was, or when, so a filter keeps its share of them.
void ShareOutLosses(double share, Totals& totals) {
  for (Unsampled& event : totals.unsampled) {
    for (auto& [reason, count] : event.lost) count = std::llround(count * share);
    std::erase_if(event.lost, [](const auto& loss) { return loss.second == 0; });
  }
}

}  // namespace

std::vector<Flag> ProfileInput::FlagsAnd(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {
          {"FILE", "",
           "Dumps, pprof or folded files, added together (default: profile.wprof; - is stdin)",
           &files_},
          {"-i,--input", "FILE", "The same as FILE", &inputs_},
          {"-e,--event", "EVENT", "Only this event", &event_},
          {"-p,--pid", "PID[,PID]", "Only these processes", &pids_},
          {"--process", "NAME", "Only processes with this name; may be repeated", &processes_},
          {"--from", "TIME",
           "Only from this time: 10s (after the start), -5s (before the end), 02:30, RFC 3339",
           &from_},
          {"--to", "TIME", "Only before this time", &to_},
          {"--no-inline", "", "Count an inlined call as part of the function that holds it",
           &no_inline_},
          {"--symbols", "DIR",
           "A symbol store, or a folder of binaries and debug files; may be repeated (default: "
           "$WIDEPROF_SYMBOLS)",
           &symbol_folders_},
      });
  return own;
}

std::string ProfileInput::TakeLastArgument() {
  if (files_.empty()) return "";
  std::string last = std::move(files_.back());
  files_.pop_back();
  return last;
}

SymbolSources ProfileInput::Sources() const { return SymbolSourcesWith(symbol_folders_); }

std::vector<std::string> ProfileInput::Paths() const {
  std::vector<std::string> paths = inputs_;
  paths.insert(paths.end(), files_.begin(), files_.end());
  if (paths.empty()) paths.emplace_back("profile.wprof");
  return paths;
}

absl::StatusOr<LoadedProfile> ProfileInput::Load() const { return Load(Paths(), !event_.empty()); }

absl::StatusOr<LoadedProfile> ProfileInput::Load(const std::vector<std::string>& paths,
                                                 bool one_event) const {
  SampleFilter filter = {.process_names = processes_};
  ASSIGN_OR_RETURN(filter.pids, ParsePids(pids_));
  ASSIGN_OR_RETURN(LoadedProfile loaded, ReadAndMerge(paths));
  Profile& profile = loaded.profile;
  if (one_event) {
    ASSIGN_OR_RETURN(loaded.event, ChooseEvent(profile.header.events, event_));
  }
  if (!from_.empty()) {
    ASSIGN_OR_RETURN(filter.from_us, ParseMomentUs(from_, profile, absl::LocalTimeZone()));
  }
  if (!to_.empty()) {
    ASSIGN_OR_RETURN(filter.to_us, ParseMomentUs(to_, profile, absl::LocalTimeZone()));
  }
  if (filter.from_us > filter.to_us) return absl::InvalidArgumentError("--from is after --to");
  if (loaded.has_foreign_file && !(from_.empty() && to_.empty())) {
    return absl::InvalidArgumentError(
        "--from and --to need dumps: the samples of pprof and folded files have no times");
  }
  const size_t recorded = profile.samples.size();
  KeepSamples(filter, profile);
  if (profile.samples.size() < recorded) {
    ShareOutLosses(static_cast<double>(profile.samples.size()) / recorded, profile.totals);
  }
  if (!loaded.pairs.empty()) loaded.paired_samples = profile.samples;
  if (one_event && profile.header.events.size() > 1) KeepSamples({loaded.event.name}, profile);
  if (profile.samples.empty() && recorded != 0) {
    PrintNotice(
        absl::StrCat("none of the ", FormatCount(recorded), " samples matches the filters"));
  }
  return loaded;
}

absl::StatusOr<LoadedProfile> ProfileInput::LoadWithNames() const {
  // While this process is still small, since every job is a fork of it as it is now.
  ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
  return LoadWithNames(Paths(), /*one_event=*/true, *runner);
}

absl::StatusOr<LoadedProfile> ProfileInput::LoadAllEventsWithNames() const {
  ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
  return LoadWithNames(Paths(), !event_.empty(), *runner);
}

absl::StatusOr<std::vector<LoadedProfile>> ProfileInput::LoadEachWithNames() const {
  ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
  std::vector<LoadedProfile> each;
  for (const std::string& path : Paths()) {
    ASSIGN_OR_RETURN(each.emplace_back(), LoadWithNames({path}, !event_.empty(), *runner));
  }
  return each;
}

absl::StatusOr<LoadedProfile> ProfileInput::LoadWithNames(const std::vector<std::string>& paths,
                                                          bool one_event, JobRunner& runner) const {
  ASSIGN_OR_RETURN(LoadedProfile loaded, Load(paths, one_event));
  for (const std::string& notice : loaded.profile.totals.notices) {
    loaded.notices.push_back(
        absl::StrCat(loaded.has_foreign_file ? "" : "while recording: ", notice));
  }
  ASSIGN_OR_RETURN(auto missing, NameFramesWithProgress(Sources(), runner, loaded.profile));
  for (Frame& frame : loaded.profile.frames) {
    auto& calls = frame.locations;
    if (no_inline_ && !calls.empty()) calls.erase(calls.begin(), calls.end() - 1);
  }
  absl::c_move(missing, std::back_inserter(loaded.notices));
  const bool is_one_of_several = paths.size() < Paths().size();
  for (const std::string& notice : loaded.notices) {
    PrintNotice(is_one_of_several ? absl::StrCat(paths[0], ": ", notice) : notice);
  }
  return loaded;
}

absl::StatusOr<std::vector<std::string>> NameFramesWithProgress(const SymbolSources& sources,
                                                                JobRunner& runner,
                                                                Profile& profile) {
  SymbolSources telling = sources;
  // Only on a terminal, and only once it has taken long enough to wonder.
  std::atomic<bool> has_shown = false;
  if (isatty(STDERR_FILENO) != 0) {
    telling.on_progress = [&, from_ns = MonotonicNs() + kSecondNs / 2](absl::string_view step) {
      if (MonotonicNs() < from_ns) return;
      has_shown = true;
      absl::FPrintF(stderr, "\r\033[K%s", Shorten(Printable(step), 78));
    };
  }
  const auto statuses = Symbolize(telling, runner, profile);
  if (has_shown) std::fputs("\r\033[K", stderr);
  RETURN_IF_ERROR(statuses.status());
  return DescribeMissingSymbols(profile, *statuses);
}

absl::Status KeepOneEvent(absl::string_view name, LoadedProfile& loaded) {
  ASSIGN_OR_RETURN(loaded.event, ChooseEvent(loaded.profile.header.events, name));
  KeepSamples({loaded.event.name}, loaded.profile);
  return absl::OkStatus();
}

SymbolSources SymbolSourcesWith(const std::vector<std::string>& symbol_folders) {
  SymbolSources sources = {.binary_cache_folder = DefaultBinaryCacheFolder(),
                           .folders = symbol_folders,
                           .cache_folder = DefaultIndexCacheFolder(),
                           .ask_debuginfod = true};
  if (const char* folders = std::getenv("WIDEPROF_SYMBOLS"); folders && sources.folders.empty()) {
    sources.folders = absl::StrSplit(folders, ':', absl::SkipEmpty());
  }
  return sources;
}

}  // namespace wideprof
