// Writes the dump that the JSON on stdin describes to stdout. dumps.mjs makes that JSON.
#include <unistd.h>

#include <cstdio>

#include "exporters/dump/writer.h"
#include "nlohmann/json.hpp"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

using Json = nlohmann::json;

ProfileHeader HeaderOf(const Json& dump) {
  ProfileHeader header = {.host = {.name = dump["host"], .platform = dump["platform"], .cpus = 2},
                          .start_unix_ns = dump["startMs"].get<int64_t>() * 1'000'000,
                          .target = "the whole machine"};
  dump["labels"].get_to(header.host.labels);
  for (const Json& event : dump["events"]) header.events.push_back({event[0], event[1], "", 100});
  return header;
}

Totals TotalsOf(const Json& dump) {
  Totals totals = {.duration_ns = dump["durationMs"].get<int64_t>() * 1'000'000,
                   .unsampled = std::vector<Unsampled>(dump["events"].size())};
  dump["lost"].get_to(totals.unsampled[0].lost);
  dump["notices"].get_to(totals.notices);
  for (const auto& [name, value] : dump["counters"].items()) {
    totals.counters.push_back({name, "", value, /*enabled_ns=*/1, /*running_ns=*/1});
  }
  return totals;
}

std::string DumpOf(const Json& dump) {
  DumpWriter writer(HeaderOf(dump));
  for (const Json& binary : dump["binaries"]) writer.AddBinary({binary[0], binary[1]});
  for (const Json& described : dump["frames"]) {
    Frame frame = {described[0], described[1]};
    for (const Json& at : described[2])
      frame.locations.push_back({at[0].get<std::string>(), at[1].get<std::string>(), at[2]});
    writer.AddFrame(frame);
  }
  for (const Json& thread : dump["threads"]) {
    writer.AddThread({thread[0], thread[1], thread[2], thread[3]});
  }
  for (const Json& sample : dump["samples"]) {
    writer.AddSample({.time_us = sample["timeMs"].get<int64_t>() * 1000,
                      .weight = sample["weight"],
                      .thread = sample["thread"],
                      .event = sample["event"],
                      .end = sample["end"]},
                     sample["stack"].get<std::vector<FrameId>>());
  }
  return writer.TakeLastChunk(TotalsOf(dump));
}

}  // namespace
}  // namespace wideprof

// NOLINTNEXTLINE(bugprone-exception-escape): a test's wrong JSON should end it loudly.
int main() {
  const std::string dump = wideprof::DumpOf(nlohmann::json::parse(stdin));
  return wideprof::WriteAll(STDOUT_FILENO, dump).ok() ? 0 : 1;
}
