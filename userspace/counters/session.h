// Counts what a machine, or some of its tasks, use. Everything runs on the thread of its event
// loop.
//
//   ASSIGN_OR_RETURN(auto session, CountingSession::Start({.by = CountBy::kCgroup}, loop));
//   while (...) { loop.RunOnce(session->next_work_ns()); session->Work(); }
//   ASSIGN_OR_RETURN(auto rows, session->Read());
//   rows = SumRows(std::move(rows), CountBy::kCgroup);
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "userspace/counters/machine_counters.h"
#include "userspace/counters/row.h"
#include "userspace/counters/throttling.h"
#include "userspace/sampler/kernel_totals.h"
#include "userspace/sampler/target.h"

namespace wideprof {

class TaskAccounting;

struct CountingConfig {
  Target target;
  CountBy by = CountBy::kHost;  // rows will be fine enough to be summed this way
  // Gives every row its task, also where the whole host or its CPUs could be counted more cheaply.
  bool needs_tasks = false;
};

class CountingSession {
 public:
  static absl::StatusOr<std::unique_ptr<CountingSession>> Start(CountingConfig config,
                                                                EventLoop& loop);
  ~CountingSession();

  // Call after each turn of the loop, which must not sleep beyond next_work_ns.
  void Work();
  int64_t next_work_ns() const { return next_work_ns_; }

  // What was used since the start or the last call. Nothing is in two rows, or in none.
  absl::StatusOr<std::vector<CounterRow>> Read();

  // What can't be counted here, and why. More may come.
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  enum class Method { kWholeMachine, kEachCpu, kEachTask };

  explicit CountingSession(CountingConfig config);
  absl::Status StartTaskAccounting(EventLoop& loop);
  void ReadCpuTimes();
  CounterRow ReadWholeMachine();
  std::vector<CounterRow> ReadEachCpu();
  absl::StatusOr<std::vector<CounterRow>> ReadEachTask();
  void AddThrottling(std::vector<CounterRow>& rows);

  const CountingConfig config_;
  Method method_;
  std::unique_ptr<MachineCounters> machine_;
  std::unique_ptr<TaskAccounting> tasks_;
  std::optional<ThrottlingReader> throttling_;
  KernelTotals last_totals_;
  std::map<int, uint64_t> unread_cpu_ns_;
  int64_t last_read_ns_ = 0;
  int64_t next_work_ns_ = INT64_MAX;
  std::vector<std::string> notices_;
};

}  // namespace wideprof
