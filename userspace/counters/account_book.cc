#include "userspace/counters/account_book.h"

#include <algorithm>
#include <bit>

#include "userspace/sampler/task_facts.h"

namespace wideprof {
namespace {

constexpr char kUnknownCgroup[] = "[unknown]";

Usage UsageOf(const wp_usage& charged) {
  static_assert(WP_COUNTER_COUNT == kCounterCount);
  return std::bit_cast<Usage>(charged);
}

// The count wraps round.
bool IsEarlierExec(uint16_t one, uint16_t other) { return static_cast<int16_t>(one - other) < 0; }

}  // namespace

CounterRow AccountBook::RowAt(const Place& place) const {
  return {.cpu = by_ == CountBy::kCpu ? std::optional(place.cpu) : std::nullopt,
          .core_type = place.core_type};
}

void AccountBook::Add(const Place& place, const wp_account& account,
                      const std::string& cgroup_path) {
  if (entries_.size() >= max_rows_) FoldLighterHalf();
  const bool by_process = by_ == CountBy::kProcess;
  wp_task_facts facts = account.task;
  facts.tid = 0;
  if (!by_process) facts.pid = 0;
  // The key has the owner of the task's turn, and the facts only that of its last moment.
  facts.owned = account.key.owned;
  facts.uid = facts.owned != 0 ? account.key.uid : 0;
  facts.gid = facts.owned != 0 ? account.key.gid : 0;
  std::ranges::fill(facts.thread_name, 0);
  std::ranges::fill(facts.process_name, 0);
  const uint64_t start_ns = by_process ? account.key.start_ns : 0;
  const auto [found, is_new] =
      entries_.try_emplace(Key(std::bit_cast<std::tuple_element_t<0, Key>>(facts), start_ns,
                               by_ == CountBy::kCpu ? place.cpu : 0, place.core_type));
  auto& [row, execs] = found->second;
  if (is_new) {
    row = RowAt(place);
    row.process_start_ns = start_ns;
  }
  if (is_new || (row.task->cgroup == kUnknownCgroup && !cgroup_path.empty())) {
    Thread task = ThreadOfTask(facts, cgroup_path.empty() ? kUnknownCgroup : cgroup_path);
    if (!is_new) task.process_name = row.task->process_name;
    row.task = std::move(task);
  }
  if (by_process && (is_new || !IsEarlierExec(account.key.execs, execs))) {
    execs = account.key.execs;
    row.task->process_name = ThreadOfTask(account.task, "").process_name;
  }
  row.usage += UsageOf(account.usage);
}

CounterRow& AccountBook::NamedRow(const Place& place, const char* name) {
  CounterRow row = RowAt(place);
  row.task = {.process_name = name, .cgroup = name};
  return named_.try_emplace({name, row.cpu, row.core_type}, row).first->second;
}

void AccountBook::AddNamed(const Place& place, const char* name, const wp_usage& usage) {
  if (UsageOf(usage) != Usage()) NamedRow(place, name).usage += UsageOf(usage);
}

void AccountBook::FoldLighterHalf() {
  std::vector<uint64_t> times_ns;
  times_ns.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) times_ns.push_back(entry.row.usage.cpu_ns);
  const auto middle = times_ns.begin() + std::ssize(times_ns) / 2;
  std::ranges::nth_element(times_ns, middle);
  absl::erase_if(entries_, [&](const auto& entry) {
    const CounterRow& row = entry.second.row;
    if (row.usage.cpu_ns > *middle) return false;
    NamedRow({row.cpu.value_or(0), row.core_type}, kOtherName).usage += row.usage;
    return true;
  });
}

void AccountBook::GiveProcessesTheirLastNames() {
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, const Entry*> latest;
  const auto latest_of = [&latest](const Entry& entry) -> const Entry*& {
    return latest.try_emplace({entry.row.task->pid, entry.row.process_start_ns}, &entry)
        .first->second;
  };
  for (const auto& [key, entry] : entries_) {
    if (const Entry*& known = latest_of(entry); IsEarlierExec(known->execs, entry.execs)) {
      known = &entry;
    }
  }
  for (auto& [key, entry] : entries_) {
    entry.row.task->process_name = latest_of(entry)->row.task->process_name;
  }
}

std::vector<CounterRow> AccountBook::Take() {
  if (by_ == CountBy::kProcess) GiveProcessesTheirLastNames();
  std::vector<CounterRow> rows;
  rows.reserve(entries_.size() + named_.size());
  for (auto& [key, entry] : entries_) rows.push_back(std::move(entry.row));
  for (auto& [key, row] : named_) rows.push_back(std::move(row));
  entries_.clear();
  named_.clear();
  return rows;
}

}  // namespace wideprof
