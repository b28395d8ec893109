// DescribeMissingSymbols, of symbolizer.h.
#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "userspace/base/text.h"
#include "userspace/symbolize/debuginfod.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof {
namespace {

// Then the functions may well have names, and it is their inlined calls that are missing.
bool CostsOnlyDetail(Lookup lookup) {
  return lookup == Lookup::kBadDebugFile || lookup == Lookup::kMissingParts;
}

std::string CauseAndCure(const SymbolStatus& status) {
  const char* servers = HasDebuginfodServers() ? "debuginfod lacks them, or refused the request"
                                               : "Or set DEBUGINFOD_URLS";
  switch (status.lookup) {
    case Lookup::kFound:
      return absl::StrCat(
          "their symbols were stripped. Install their debug packages (-dbgsym or "
          "-debuginfo), or give their debug files: --symbols DIR. ",
          servers);
    case Lookup::kNotFound:
      return absl::StrCat(
          "the files are missing here, or have changed. Give a folder with them or "
          "their debug files: --symbols DIR (for packages, see wideprof symbols). ",
          servers);
    case Lookup::kDenied:
      return "you may not read the files. Run as their owner, or give copies: --symbols DIR";
    case Lookup::kUnhashed:
      return "the files could not be read during the recording";
    case Lookup::kBadDebugFile:
      return absl::StrCat("the DWARF in ", status.detail,
                          " is corrupt or too large. Give another copy: --symbols DIR");
    case Lookup::kMissingParts:
      return absl::StrCat("part of the debug info is in ", status.detail,
                          ", which is missing. Give its folder: --symbols DIR");
    case Lookup::kServerFailed:
      return absl::StrCat("debuginfod failed (", status.detail, ")");
    case Lookup::kUnparsable:
      break;
  }
  return "the files are not valid ELF, or took too long to read";
}

}  // namespace

std::vector<std::string> DescribeMissingSymbols(const Profile& profile,
                                                const std::vector<SymbolStatus>& statuses) {
  constexpr size_t kMaxListed = 4;
  constexpr double kLeastStrippedPercent = 0.5;  // nearly every profile has a little
  std::vector<uint64_t> lacking(profile.binaries.size());
  uint64_t all = 0;
  for (const Sample& sample : profile.samples) {
    all += sample.weight;
    if (sample.stack == kEmptyStack) continue;
    const Frame& leaf = profile.frames[profile.stack_nodes[sample.stack].frame];
    if (leaf.locations.empty() || CostsOnlyDetail(statuses[leaf.binary].lookup)) {
      lacking[leaf.binary] += sample.weight;
    }
  }
  struct Group {
    const SymbolStatus* example;
    std::map<absl::string_view, double> percents;
  };
  std::map<Lookup, Group> groups;
  for (BinaryId id = 0; id < lacking.size(); ++id) {
    const Binary& binary = profile.binaries[id];
    if (lacking[id] == 0 || binary.kind != Binary::Kind::kFile) continue;
    // A little of any binary is padding or stubs, which no debug file would name.
    if (statuses[id].lookup == Lookup::kFound && statuses[id].quality == SymbolQuality::kLines)
      continue;
    Group& group = groups.try_emplace(statuses[id].lookup, &statuses[id]).first->second;
    group.percents[BaseName(binary.path)] += 100.0 * lacking[id] / all;
  }
  std::vector<std::string> lines;
  for (const auto& [lookup, group] : groups) {
    std::vector<std::pair<absl::string_view, double>> largest(group.percents.begin(),
                                                              group.percents.end());
    std::ranges::stable_sort(largest, std::greater(), [](const auto& row) { return row.second; });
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
    lines.push_back(absl::StrFormat("%.1f%% of samples are in functions with %s (%s): %s", sum,
                                    CostsOnlyDetail(lookup) ? "incomplete debug info" : "no name",
                                    absl::StrJoin(listed, ", "), CauseAndCure(*group.example)));
  }
  return lines;
}

}  // namespace wideprof
