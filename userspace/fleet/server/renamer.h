// Gives stored samples the names of symbols that were just uploaded, on a thread of its own.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "userspace/base/job.h"

namespace wideprof::fleet {

class Renamer {
 public:
  Renamer(const std::string& store, JobRunner& runner);

  // Returns at once. For any thread.
  void NoteNewSymbols();

 private:
  void Run(const std::string& store, JobRunner& runner, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_due_ = false;
  std::jthread thread_;
};

}  // namespace wideprof::fleet
