#include "gatekeeper/spool/history.h"

#include <gmock/gmock.h>
#include <zstd.h>

#include "gatekeeper/spool/binaries.h"
#include "gatekeeper/spool/folder.h"
#include "tests/gatekeeper/scratch_folder.h"
#include "tests/gatekeeper/spool/windows.h"
#include "userspace/elf/content_hash.h"

namespace wideprof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Each sample as text that owes nothing to the order of tables.
std::vector<std::string> Describe(const Profile& profile) {
  std::vector<std::string> lines;
  for (const Sample& sample : profile.samples) {
    std::string& line = lines.emplace_back(
        absl::StrCat(profile.header.start_unix_ns / 1000 + sample.time_us, " ", sample.weight, " ",
                     profile.header.events[sample.event].name, " ", sample.cpu, " ",
                     profile.threads[sample.thread].thread_name, " ", StackEndName(sample.end)));
    for (const FrameId id : FramesOf(profile, sample)) {
      const Frame& frame = profile.frames[id];
      absl::StrAppend(&line, ";", profile.binaries[frame.binary].path, "+", frame.offset);
      for (const SourceLocation& at : frame.locations)
        absl::StrAppend(&line, at.function.str(), at.line);
    }
  }
  return lines;
}

class HistoryTest : public testing::Test {
 protected:
  UpkeepReport Store(const Profile& window, SpoolLimits limits = kRoomy) {
    return KeepUpSpool(request_.folder, {limits}, DumpOf(window));
  }
  absl::StatusOr<Profile> Fetch() {
    bytes_.clear();
    RETURN_IF_ERROR(
        WriteHistory(HistoryRequest::Parse(request_.Serialize()).value(), AppendTo(bytes_)));
    ASSIGN_OR_RETURN(Dump dump, ParseDump(bytes_, "history"));
    EXPECT_TRUE(dump.whole);
    return std::move(dump.profile);
  }

  ScratchFolder state_;
  HistoryRequest request_ = {.folder = state_ / "spool",
                             .from_unix_ns = kFirstStartNs,
                             .to_unix_ns = kFirstStartNs + 5 * kWindowNs,
                             .visibility = Visibility::Everything()};
  std::string bytes_;
};

TEST_F(HistoryTest, HoldsExactlyTheRangeFromStoredAndOpenWindows) {
  request_.from_unix_ns += kWindowNs / 2;
  request_.target.cpus = {0, 2};
  request_.labels = {{"env", "mine"}, {"why", "spike"}};
  std::vector<std::string> expected;
  for (const int minute : {0, 1, 3}) {
    Profile window = WindowOfMinute(minute);
    window.totals.counters[0].value = 100;
    if (minute == 1) std::swap(window.header.events[0], window.header.events[1]);
    if (minute != 3) Store(window);
    if (minute != 0) request_.unstored_dumps.push_back(DumpOf(window, minute == 1));
    std::erase_if(window.samples, [&](const Sample& sample) {
      return sample.cpu % 2 != 0 || (minute == 0 && sample.time_us < 30'000'000);
    });
    std::ranges::copy(Describe(window), std::back_inserter(expected));
  }
  const Profile history = Fetch().value();
  EXPECT_EQ(Describe(history), expected);
  EXPECT_EQ(history.totals.duration_ns, 210 * kSecondNs);
  EXPECT_EQ(history.totals.counters.at(0).value, 250);
  EXPECT_EQ(history.gauges.size(), 2);
  EXPECT_EQ(history.binaries.size(), 2);
  EXPECT_EQ(history.header.host.labels.at("env"), "prod");
  EXPECT_EQ(history.header.host.labels.at("why"), "spike");
  EXPECT_THAT(history.totals.notices,
              ElementsAre("the spool has nothing from 2027-01-15T08:02:00Z to 2027-01-15T08:03:00Z",
                          "the spool has nothing from 2027-01-15T08:04:00Z to 2027-01-15T08:05:00Z",
                          "no PMU"));

  request_.events = {"memory"};
  EXPECT_EQ(Fetch()->header.events.size(), 1);
  request_.events = {"cycles"};
  EXPECT_TRUE(absl::IsNotFound(Fetch().status()));
  request_.events = {};
  request_.to_unix_ns = request_.from_unix_ns = 0;
  EXPECT_THAT(Fetch().status().ToString(), HasSubstr("It reaches from 2027-01-15T08:00:00Z"));
  EXPECT_EQ(bytes_, "");
}

TEST_F(HistoryTest, NamesThinnedAndDamagedParts) {
  const SpoolWindow damaged = Store(WindowOfMinute(4)).index.windows.at(0);
  state_.Write("spool/" + FileNameOf(damaged), "garbage");
  Store(WindowOfMinute(0));
  Store(WindowOfMinute(1));
  Store(WindowOfMinute(2));
  const uint64_t bytes = Store(WindowOfMinute(3)).index.bytes();
  KeepUpSpool(request_.folder, {{kRoomy.retention_ns, bytes - 1}}, "");
  const Profile history = Fetch().value();
  EXPECT_NEAR(WeightOf(history), 1'600'000, 2000);
  EXPECT_THAT(
      history.totals.notices,
      ElementsAre(HasSubstr("nothing from 2027-01-15T08:04:00Z"),
                  HasSubstr("08:00:00Z to 2027-01-15T08:01:00Z is thinned to one sample in 2"),
                  "no PMU"));
}

TEST_F(HistoryTest, ItsBytesHoldNothingOfAnybodyElse) {
  const std::string same_content(64, 'a');
  Profile window = WindowOfMinute(0, 0);
  window.totals.notices = {"can't read /SECRET"};
  window.totals.cgroups = {{"/SECRET", 1}, {"/granted/a", 2}};
  window.binaries = {{Binary::Kind::kFile, "/SECRET/copy", "", same_content},
                     {Binary::Kind::kFile, "/mine", "", same_content},
                     {Binary::Kind::kKernel, "[SECRET_module]"},
                     {Binary::Kind::kRuntime, "[SECRET]"}};
  window.frames = {{0, 8}, {1, 8}, {2, 1, {{"SECRET_a"}}}, {2, 2}, {3, 0, {{"SECRET", "SECRET"}}}};
  window.stack_nodes = {{kEmptyStack, 0}, {0, 4}, {kEmptyStack, 1}, {2, 2}, {3, 3}};
  window.threads = {{1, 1, "SECRET", "SECRET", Owner{2, 2}, 5, "/SECRET", "SECRET"},
                    {2, 2, "SECRET_setuid", "", std::nullopt, 5},
                    {3, 3, "SECRET_outside", "", Owner{1, 1}, 6},
                    {2, 2, "mine", "mine", Owner{1, 1}, 5}};
  window.samples = {{1, 1, 0, 1}, {2, 1, 1, 1}, {3, 1, 2, 1}, {4, 1, 3, 4}};
  Store(window);
  const auto plain_bytes = [&] {
    std::string plain(1 << 20, '\0');
    plain.resize(ZSTD_decompress(plain.data(), plain.size(), bytes_.data(), bytes_.size()));
    return plain;
  };
  ASSERT_TRUE(Fetch().ok());
  EXPECT_THAT(plain_bytes(), HasSubstr("SECRET_setuid"));

  request_.visibility = {.own_uid = 1, .own_pid_namespace = 5, .granted_cgroups = {"/granted"}};
  const Profile history = Fetch().value();
  EXPECT_THAT(plain_bytes(), Not(HasSubstr("SECRET")));
  EXPECT_THAT(Describe(history), ElementsAre(testing::EndsWith(";/mine+8;[kernel]+0[kernel]0")));
  EXPECT_EQ(history.frames.size(), 2);
  EXPECT_EQ(history.totals.unsampled[0].filtered, 3);
  EXPECT_THAT(history.totals.cgroups, ElementsAre(CgroupUsage{"/granted/a", 2}));
  request_.visibility = {};
  EXPECT_THAT(Fetch()->threads, testing::IsEmpty());
}

TEST_F(HistoryTest, StaysRightWhenItsTablesStartAgain) {
  std::vector<std::string> expected;
  for (int minute = 0; minute < 3; ++minute) {
    Profile window = WindowOfMinute(minute, 6000);
    for (Sample& sample : window.samples) {
      sample.stack %= 3;
      sample.thread = window.threads.size();
      const uint32_t tid = 10'000 * minute + sample.thread;
      window.threads.push_back({tid, tid, "p", absl::StrCat(tid)});
    }
    Store(window);
    std::ranges::copy(Describe(window), std::back_inserter(expected));
  }
  EXPECT_TRUE(Describe(Fetch().value()) == expected);
}

class BinariesTest : public HistoryTest {
 protected:
  // Makes a file, and a window that refers to it.
  std::string Run(const std::string& name, const std::string& content) {
    const std::string path = state_.Write(name, content);
    const std::string hash = HashFile(OpenFile(path, 0)->get()).value();
    Profile window = WindowOfMinute(0, 1);
    window.binaries[0] = {Binary::Kind::kFile, path, "", hash, content.size()};
    Store(window);
    return hash;
  }
  absl::Status Send(const std::string& hash, ByteSink sink) {
    const BinaryRequest request = {request_.folder, state_.path(), hash};
    return SendBinary(BinaryRequest::Parse(request.Serialize()).value(), sink);
  }
  std::string Fetched(const std::string& hash) {
    std::string bytes;
    const absl::Status status = Send(hash, AppendTo(bytes));
    EXPECT_EQ(status.ok(), !bytes.empty());
    return bytes;
  }

  const std::string elf_ = ReadFile("/bin/true").value() + std::string(2 * kMaxPieceBytes, 'a');
};

TEST_F(BinariesTest, ComesFromAnyOfItsPathsOrTheCache) {
  const std::string hash = Run("older", elf_);
  Run("newer", elf_);
  std::filesystem::remove(state_ / "newer");
  EXPECT_TRUE(Fetched(hash) == elf_);
  std::filesystem::rename(state_ / "older", state_ / hash);
  EXPECT_TRUE(Fetched(hash) == elf_);
  std::filesystem::remove_all(request_.folder);
  Store(WindowOfMinute(0));
  EXPECT_EQ(Fetched(hash), "");
}

TEST_F(BinariesTest, NoOtherFileComesOut) {
  std::string core = elf_;
  core[16] = 4;
  EXPECT_EQ(Fetched(Run("core", core)), "");
  EXPECT_EQ(Fetched(Run("text", std::string(100, 'a'))), "");
  EXPECT_EQ(Fetched("../text"), "");

  const std::string hash = Run("program", elf_);
  std::string other = elf_;
  other.back() = 'b';
  std::string sent;
  const absl::Status changed = Send(hash, [&](absl::string_view piece) {
    state_.Write("program", other);
    return AppendTo(sent)(piece);
  });
  EXPECT_TRUE(absl::IsDataLoss(changed));
  EXPECT_TRUE(sent == elf_.substr(0, 2 * kMaxPieceBytes));
  EXPECT_EQ(Fetched(hash), "");

  std::filesystem::remove(state_ / "program");
  std::filesystem::create_symlink(state_.Write("elsewhere", elf_), state_ / "program");
  EXPECT_EQ(Fetched(hash), "");
  std::filesystem::remove(state_ / "program");
  ASSERT_EQ(mkfifo((state_ / "program").c_str(), 0600), 0);
  EXPECT_EQ(Fetched(hash), "");
}

}  // namespace
}  // namespace wideprof
