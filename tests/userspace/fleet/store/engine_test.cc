// Random dumps go into a store, and each answer is held against a plain loop over their samples.
#include "userspace/fleet/query/engine.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "exporters/dump/writer.h"
#include "tests/gatekeeper/scratch_folder.h"
#include "userspace/fleet/ingest/store_writer.h"
#include "userspace/fleet/store/catalog.h"
#include "userspace/profile/cgroup_names.h"

namespace wideprof::fleet {
namespace {

using Keys = std::vector<std::string>;
using Sums = std::map<Keys, std::pair<Amount, Amount>>;

constexpr int64_t kHourNs = 3600 * kSecondNs;
constexpr int64_t kStartNs =
    1'700'006'400 * kSecondNs - 3 * kHourNs;  // three hours before midnight

struct Truth {
  std::map<std::string, std::string> dimensions;
  int64_t time_ns;
  std::vector<SourceLocation> stack;  // outermost first
  Amount amount;
};

bool IsSelected(const Truth& sample, const Selection& selection) {
  return sample.dimensions.at("event") == selection.event &&
         sample.dimensions.at("campaign") == selection.campaign &&
         sample.time_ns >= selection.from_unix_ns && sample.time_ns < selection.to_unix_ns &&
         std::ranges::all_of(
             selection.filters,
             [&](const Filter& filter) {
               const auto is_wanted = [&](absl::string_view value) {
                 return std::count(filter.values.begin(), filter.values.end(), value) != 0;
               };
               return filter.negated !=
                      (filter.dimension == "stack"
                           ? std::ranges::any_of(sample.stack, is_wanted, &SourceLocation::function)
                           : is_wanted(sample.dimensions.at(filter.dimension)));
             });
}

Sums SumsOf(const absl::StatusOr<Rows>& rows, size_t keys) {
  EXPECT_TRUE(rows.ok()) << rows.status();
  Sums sums;
  for (Row row : rows.value_or(Rows()).rows) {
    row.keys.resize(keys);
    if (row.time_unix_ns != 0) row.keys.push_back(absl::StrCat(row.time_unix_ns));
    EXPECT_TRUE(sums.try_emplace(row.keys, row.self, row.total).second);
  }
  return sums;
}

// Of each call path, what is in it and its callees.
std::map<Keys, Amount> PathsOf(const absl::StatusOr<SelectedProfile>& selected) {
  EXPECT_TRUE(selected.ok()) << selected.status();
  const Profile& profile = selected->profile;
  std::map<Keys, Amount> paths;
  for (const Sample& sample : profile.samples) {
    Keys path;
    for (StackId at = sample.stack; at != kEmptyStack; at = profile.stack_nodes[at].caller) {
      for (const SourceLocation& in : profile.frames[profile.stack_nodes[at].frame].locations)
        path.push_back(in.function.str());
    }
    path.push_back(profile.threads[sample.thread].process_name);
    for (std::ranges::reverse(path); !path.empty(); path.pop_back()) {
      if (path.back() != "[other]")
        paths[path] += {sample.count, static_cast<double>(sample.weight)};
    }
  }
  return paths;
}

class EngineTest : public testing::Test {
 protected:
  size_t Below(size_t limit) { return random_() % limit; }

  void Deliver(int host, int64_t start_ns, const std::string& campaign = "") {
    const std::string zone = host % 2 == 0 ? "eu" : "us";
    const Delivery delivery = {absl::StrCat(host, " ", start_ns),
                               absl::StrCat("h", host),
                               absl::StrCat(host),
                               {{"zone", zone}},
                               host == 0 ? 3.0 : 1.0,
                               campaign};
    const ProfileHeader header = {.host = {.name = "all alike"},
                                  .start_unix_ns = start_ns,
                                  .events = {{"cpu", "nanoseconds"}, {"memory", "bytes"}}};
    DumpWriter writer(header);
    writer.AddBinary({Binary::Kind::kRuntime, "[jit]"});
    // So few functions that many stacks recurse, also within a frame.
    std::vector<Frame> frames;
    for (uint32_t id = 0; id < 16; ++id) {
      Frame& frame =
          frames.emplace_back(Frame{0, id, {{absl::StrCat("f", id % 6), "a.c", id % 4}}});
      if (id >= 12) frame.locations.push_back({absl::StrCat("f", id % 2), "a.c", 0});
      writer.AddFrame(frame);
    }
    for (const char* name : {"p0", "p1", "p2"}) {
      writer.AddThread({.process_name = name, .cgroup = name[1] == '2' ? "/" : "/web.service"});
    }
    for (int i = 0; i < 60; ++i) {
      const Sample sample = {.time_us = i * 2'000'000,
                             .weight = 1 + Below(1000),
                             .thread = static_cast<ThreadId>(Below(3)),
                             .event = Below(4) == 0};
      Truth& truth = truths_.emplace_back(Truth{.time_ns = start_ns + i / 30 * 60 * kSecondNs,
                                                .amount = {1, sample.weight * delivery.weight}});
      std::vector<FrameId> stack(1 + Below(4));
      for (FrameId& frame : stack) {
        frame = Below(Below(frames.size()) + 1) ^ 12;
        truth.stack.insert(truth.stack.end(), frames[frame].locations.rbegin(),
                           frames[frame].locations.rend());
      }
      writer.AddSample(sample, stack);
      truth.dimensions = {{"host", delivery.host},
                          {"label:zone", zone},
                          {"campaign", campaign},
                          {"event", header.events[sample.event].name},
                          {"process", absl::StrCat("p", sample.thread)},
                          {"service", sample.thread == 2 ? "p2" : "web"},
                          {"function", truth.stack.back().function.str()}};
    }
    const std::string dump =
        writer.TakeLastChunk({.duration_ns = 120 * kSecondNs, .unsampled = {{}, {}}});
    ASSERT_TRUE(writer_->raw().Accept(delivery, dump).value());
    ASSERT_FALSE(writer_->raw().Accept(delivery, "thinned").value());
  }

  void Fill() {
    for (int host = 0; host < 4; ++host) {
      for (int hour = 0; hour < 5; ++hour)
        Deliver(host, kStartNs + hour * kHourNs + host / 2 * 3550 * kSecondNs);
      if (host == 1) Deliver(host, kStartNs + kSecondNs, "launch");
      if (host % 2 == 0) continue;
      EXPECT_EQ(writer_->IngestPending().value().dumps, host == 1 ? 11 : 10);
    }
  }

  Selection AnySelection() {
    Selection selection = {.event = Below(4) == 0 ? "memory" : "cpu",
                           .campaign = Below(10) == 0 ? "launch" : ""};
    if (Below(3) == 0) selection.from_unix_ns = kStartNs + Below(6) * kHourNs / 2;
    if (Below(3) == 0) selection.to_unix_ns = kStartNs + (6 + Below(5)) * kHourNs / 2;
    const Filter filters[] = {{"host", {"h0", "h2", "h3"}}, {"label:zone", {"eu"}},
                              {"service", {"web"}},         {"process", {"p1"}},
                              {"function", {"f1"}},         {"stack", {"f2", "f3"}}};
    for (Filter filter : filters) {
      filter.negated = Below(2) == 0;
      if (Below(5) == 0) selection.filters.push_back(filter);
    }
    return selection;
  }

  void Check(const Selection& selection, const TotalsOptions& grouping) {
    Sums functions, lines, groups;
    std::map<Keys, Amount> paths;
    Amount all;
    for (const Truth& sample : truths_) {
      if (!IsSelected(sample, selection)) continue;
      all += sample.amount;
      const auto add = [&](Sums& sums, auto keys_of) {
        std::set<Keys> seen;
        for (const SourceLocation& at : sample.stack) seen.insert(keys_of(at));
        for (const Keys& keys : seen) sums[keys].second += sample.amount;
        sums[keys_of(sample.stack.back())].first += sample.amount;
      };
      add(functions, [](const auto& at) { return Keys{at.function.str()}; });
      add(lines, [](const auto& at) {
        return Keys{at.function.str(), "[jit]", at.file.str(), absl::StrCat(at.line)};
      });
      Keys group;
      for (const std::string& dimension : grouping.dimensions)
        group.push_back(sample.dimensions.at(dimension));
      if (grouping.step_ns != 0)
        group.push_back(absl::StrCat(sample.time_ns / grouping.step_ns * grouping.step_ns));
      add(groups, [&](const auto& /*at*/) { return group; });
      Keys path = {sample.dimensions.at("process")};
      paths[path] += sample.amount;
      for (const SourceLocation& at : sample.stack) {
        path.push_back(at.function.str());
        paths[path] += sample.amount;
      }
    }
    EXPECT_EQ(engine_->TopFunctions(selection).value().all, all);
    EXPECT_EQ(SumsOf(engine_->TopFunctions(selection), 1), functions);
    EXPECT_EQ(SumsOf(engine_->TopLines(selection), 4), lines);
    EXPECT_EQ(SumsOf(engine_->Totals(selection, grouping), grouping.dimensions.size()), groups);
    EXPECT_EQ(PathsOf(engine_->ProfileOf(selection, {.lines = selection.filters.size() % 2 == 1})),
              paths);
    std::erase_if(paths, [&](const auto& path) {
      return path.first.size() > 1 && path.second.value < all.value * 0.01;
    });
    EXPECT_EQ(PathsOf(engine_->ProfileOf(selection, {.min_share = 0.01})), paths);
  }

  void CheckSome(int count) {
    const TotalsOptions groupings[] = {{},
                                       {{"service"}},
                                       {{"function", "label:zone"}},
                                       {{"host", "function"}},
                                       {{"process"}, 1800 * kSecondNs}};
    Check({}, {{"function"}});
    for (int i = 0; i < count; ++i) Check(AnySelection(), groupings[i % std::size(groupings)]);
  }

  std::mt19937_64 random_{1};
  std::vector<Truth> truths_;
  const ScratchFolder folder_;
  const std::unique_ptr<JobRunner> runner_ = JobRunner::Start().value();
  const std::unique_ptr<StoreWriter> writer_ = StoreWriter::Open(folder_.path(), *runner_).value();
  const std::unique_ptr<Engine> engine_ = Engine::Open(folder_.path()).value();
};

TEST_F(EngineTest, AnswersAreExactWithAndWithoutRollUps) {
  Fill();
  CheckSome(5);
  ASSERT_EQ(writer_->KeepUp({}).value().rollups, 5 + 2);
  CheckSome(20);
  Deliver(1, kStartNs + 5 * kSecondNs);
  ASSERT_EQ(writer_->IngestPending().value().samples, 60);
  CheckSome(5);
  EXPECT_EQ(engine_->Contents().value().campaigns, Keys{"launch"});
  const SqlResult sums =
      engine_
          ->Sql(*runner_,
                "SELECT sum(count), (SELECT sum(count) FROM campaign_samples) FROM samples")
          .value();
  EXPECT_EQ(FormatCsv(sums).substr(FormatCsv(sums).find('\n')), "\n1260,60\n");
}

TEST_F(EngineTest, ASnapshotOutlivesCompactionAndThreadsAgree) {
  Fill();
  const Snapshot before = Snapshot::Take(folder_.path()).value();
  const Rows expected = engine_->TopFunctions({}).value();
  const std::unique_ptr<Engine> uncached = Engine::Open(folder_.path(), false).value();
  std::vector<std::future<absl::StatusOr<Rows>>> answers(10);
  for (auto& answer : answers)
    answer = std::async(std::launch::async, [&] { return uncached->TopFunctions({}); });
  ASSERT_GT(writer_->KeepUp({}).value().merged_files, 0);
  for (auto& answer : answers) EXPECT_EQ(answer.get().value(), expected);
  for (const StoreFile& file : before.files())
    EXPECT_TRUE(std::filesystem::exists(before.PathOf(file)));
}

TEST_F(EngineTest, ARunawayQueryIsCancelled) {
  std::stop_source stop;
  auto answer = std::async(std::launch::async, [&] {
    return engine_->Sql(*runner_, "SELECT sum(hash(range)) FROM range(10000000000000)", {},
                        stop.get_token());
  });
  ASSERT_EQ(answer.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  stop.request_stop();
  EXPECT_TRUE(absl::IsCancelled(answer.get().status()));
  EXPECT_TRUE(absl::IsCancelled(engine_->TopFunctions({}, {}, stop.get_token()).status()));
}

TEST(CgroupNames, GiveUnitsAndPods) {
  EXPECT_EQ(UnitOfCgroup("/system.slice/nginx.service/worker"), "nginx");
  EXPECT_EQ(UnitOfCgroup("/user.slice/user-1.slice/user@1.service/app.slice/term.scope"), "");
  for (const char* path :
       {"/kubepods/burstable/pod0f3c0a1b-2c3d-4e5f-8a9b-0c1d2e3f4a5b/abc",
        "/kubepods.slice/kubepods-pod0f3c0a1b_2c3d_4e5f_8a9b_0c1d2e3f4a5b.slice/x.scope"}) {
    EXPECT_EQ(PodOfCgroup(path), "0f3c0a1b-2c3d-4e5f-8a9b-0c1d2e3f4a5b");
  }
  EXPECT_EQ(PodOfCgroup("/system.slice/podman.service"), "");
}

}  // namespace
}  // namespace wideprof::fleet
