#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "userspace/counters/account_book.h"
#include "userspace/counters/row_json.h"
#include "userspace/sampler/kernel_totals.h"

namespace wideprof {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

wp_account Account(uint32_t pid, const char* name, uint64_t cpu_ns) {
  wp_account account = {.key = {.start_ns = 5, .pid = pid}, .task = {.pid = pid, .tid = pid}};
  std::strncpy(account.task.process_name, name, WP_NAME_BYTES - 1);
  account.usage = {.cpu_ns = cpu_ns, .switches = 1, .counters = {{2 * cpu_ns, cpu_ns, cpu_ns}}};
  return account;
}

TEST(AccountBook, KeepsOwnersApartAndNamesAProcessByItsLastExec) {
  AccountBook book(CountBy::kProcess);
  wp_account after = Account(7, "sudo", 30);
  after.key.execs = 0;  // having wrapped round
  book.Add({0}, after, "/a");
  wp_account before = Account(7, "sh", 10);
  before.key = {.start_ns = 5, .pid = 7, .uid = 1000, .gid = 100, .execs = 65535, .owned = 1};
  book.Add({1}, before, "/a");
  const std::vector<CounterRow> rows = book.Take();
  ASSERT_EQ(rows.size(), 2);
  for (const CounterRow& row : rows) {
    EXPECT_EQ(row.task->owner,
              row.usage.cpu_ns == 10 ? std::optional(Owner{1000, 100}) : std::nullopt);
    EXPECT_EQ(row.task->cgroup, "/a");
  }
  const std::vector<CounterRow> sums = SumRows(rows, CountBy::kProcess);
  ASSERT_EQ(sums.size(), 1);
  EXPECT_EQ(sums[0].task, (Thread{.pid = 7, .process_name = "sudo"}));
  EXPECT_EQ(sums[0].usage.cpu_ns, 40);
  EXPECT_TRUE(book.Take().empty());
}

TEST(AccountBook, WhenFullKeepsTheHeavyAndTheTotalOfEachCoreType) {
  AccountBook book(CountBy::kProcess, /*max_rows=*/50);
  for (uint32_t pid = 1; pid <= 1000; ++pid) {
    book.Add({pid % 2, pid % 2 == 0 ? "big" : "little"}, Account(pid, "x", pid == 600 ? 9000 : 3),
             "/");
  }
  const std::vector<CounterRow> rows = SumRows(book.Take(), CountBy::kProcess);
  EXPECT_LE(rows.size(), 52);
  EXPECT_EQ(rows[0].task->pid, 600);
  EXPECT_EQ(rows[1].task->process_name, kOtherName);
  const std::vector<CounterRow> totals = SumRows(rows, CountBy::kHost);
  ASSERT_EQ(totals.size(), 2);
  EXPECT_EQ(totals[0].usage.cpu_ns, 9000 + 499 * 3);
  EXPECT_EQ(totals[1].usage.counters[0].Scaled(), 2 * 500 * 3);
}

TEST(Usage, ScalesWhatTookTurnsAndHasNoValueForWhatNeverRan) {
  const Usage usage = {.counters = {{{300, 100, 50}, {200, 100, 50}, {0, 100, 0}, {0, 100, 0}}}};
  EXPECT_EQ(usage.counters[0].Scaled(), 600);
  EXPECT_EQ(usage.RatioOf(0), 1.5);
  EXPECT_EQ(usage.RatioOf(1), std::nullopt);
  EXPECT_EQ(usage.Coverage(), 0.5);
  EXPECT_EQ(Usage().Coverage(), std::nullopt);
  EXPECT_THAT(RowToJson({.usage = usage}), HasSubstr(R"("cpi":1.5,"cache_misses":null)"));
  EXPECT_THAT(
      ExplainCoverage({{.usage = usage}}),
      ElementsAre(HasSubstr("cache-misses, cache-references never ran"), HasSubstr("turns")));
}

TEST(RowJson, GivesBackAnEqualRow) {
  std::mt19937_64 random(3);
  const auto number = [&] { return random() >> 15; };
  for (int round = 0; round < 100; ++round) {
    CounterRow row = {.start_unix_ns = static_cast<int64_t>(random() >> 2),
                      .duration_ns = static_cast<int64_t>(number()),
                      .usage = {number(), number(), number()}};
    row.usage.counters[round % kCounterCount] = {random(), number() + 1, number()};
    if (round % 2 == 0) row.cpu = round, row.core_type = "cpu_atom";
    if (round % 3 == 0) row.throttling = {number(), number(), number()};
    if (round % 5 == 1) row.task = {.process_name = kIdleName, .cgroup = kIdleName};
    if (round % 5 > 1) {
      row.task = {9, 0, "\"\n\x1b é", "", Owner{1, 2}, 3, "/a", "b", {4, 5}};
      row.process_start_ns = random();
    }
    const std::string line = RowToJson(row);
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    EXPECT_TRUE(RowFromJson(line).value() == row) << line;
  }
}

TEST(RowJson, RefusesWhatIsNoRow) {
  std::string wrong_type = RowToJson({});
  wrong_type.insert(1, R"("cpu":"x",)");
  for (const std::string& line :
       {std::string(), std::string("[]"), std::string("{}"), wrong_type, std::string(9000, '[')}) {
    EXPECT_TRUE(absl::IsDataLoss(RowFromJson(line).status()));
  }
}

TEST(KernelTotals, LeavesOutIdleWaitingAndStolenTime) {
  const KernelTotals totals = ParseKernelTotals(
      "cpu  100 20 3 9000 900 4 5 700 50 0\ncpu0 10 0 0 1 1 0 0 1 0 0\ncpu12 0 0 2 1 1 0 0 1 0 0\n"
      "intr 5 5\nctxt 77\n",
      "pgfaults 1\npgfault 88\n");
  EXPECT_EQ(totals.cpu_ns, 1'320'000'000);
  EXPECT_THAT(totals.online_cpu_ns, ElementsAre(Pair(0, 100'000'000), Pair(12, 20'000'000)));
  EXPECT_EQ(totals.switches, 77);
  EXPECT_EQ(totals.faults, 88);
}

}  // namespace
}  // namespace wideprof
