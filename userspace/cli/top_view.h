// What `top` shows: the processes of the last few seconds, and the functions of the selected one.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "userspace/analysis/top_table.h"
#include "userspace/cli/top_names.h"

namespace wideprof {

class TopView {
 public:
  explicit TopView(FrameNames& names) : names_(names) {}

  absl::Status Add(Profile window);
  // Until this is called the busiest process is selected. From then on it is the chosen one.
  absl::Status MoveSelection(int64_t rows);
  // While it is paused, windows are taken in but what is shown stays.
  absl::Status TogglePause();

  bool is_paused() const { return is_paused_; }
  // At most `rows` lines. The tables fit the terminal, and the other lines fit `columns`.
  std::string Render(size_t rows, size_t columns) const;

 private:
  absl::Status Refresh();
  absl::Status Select(size_t row);
  std::string Heading() const;
  std::string ProcessTable(size_t rows) const;
  std::string FunctionTable(size_t rows) const;

  FrameNames& names_;
  std::deque<Profile> windows_;
  bool is_paused_ = false;

  // The windows together, with only the samples of CPU time. Those for CPI are apart.
  Profile recent_;
  std::vector<Sample> counter_samples_;
  std::vector<EventPair> pairs_;
  std::vector<TopRow> processes_;
  size_t selected_row_ = 0;
  bool follows_busiest_ = true;
  std::optional<TopRow> selected_;
  std::vector<TopRow> functions_;
};

}  // namespace wideprof
