#include "userspace/cli/top_view.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/analysis/summary.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/text_table.h"
#include "userspace/profile/filter.h"
#include "userspace/profile/merge.h"

namespace wideprof {
namespace {

// One second has too few samples for steady shares, or for a function's CPI.
constexpr size_t kWindowsShown = 5;
constexpr size_t kLinesBesideRows = 6;  // the heading, two gaps, a title and two tables' headings

void AppendRatioColumns(const std::vector<EventPair>& pairs, std::vector<TableColumn>& columns) {
  for (const Ratio& ratio : EstimateRatios(pairs, {}))
    columns.push_back({TitleOfRatio(ratio), true});
}

void AppendRatios(const std::vector<EventPair>& pairs, const TopRow& row,
                  std::vector<std::string>& cells) {
  for (const Ratio& ratio : EstimateRatios(pairs, row.compared))
    cells.push_back(FormatRatio(ratio));
}

double Share(uint64_t part, double whole) {
  return static_cast<double>(part) / std::max(whole, 1.0);
}

}  // namespace

absl::Status TopView::Add(Profile window) {
  if (windows_.size() == kWindowsShown) windows_.pop_front();
  windows_.push_back(std::move(window));
  return Refresh();
}

absl::Status TopView::TogglePause() {
  is_paused_ = !is_paused_;
  return Refresh();
}

absl::Status TopView::Refresh() {
  if (is_paused_ || windows_.empty()) return absl::OkStatus();
  recent_ = MergeProfiles({windows_.begin(), windows_.end()});
  pairs_ = FindEventPairs(recent_.header.events);
  counter_samples_ = pairs_.empty() ? std::vector<Sample>() : recent_.samples;
  KeepSamples({.event = "cpu"}, recent_);
  processes_ = TopTable(recent_, GroupBy::kProcess, counter_samples_);
  if (follows_busiest_ || !selected_) return Select(0);
  const auto same = std::ranges::find(processes_, selected_->pid, &TopRow::pid);
  return Select(same != processes_.end() ? same - processes_.begin() : selected_row_);
}

absl::Status TopView::MoveSelection(int64_t rows) {
  follows_busiest_ = false;
  return Select(std::max<int64_t>(0, static_cast<int64_t>(selected_row_) + rows));
}

absl::Status TopView::Select(size_t row) {
  const std::optional<TopRow> before = std::exchange(selected_, std::nullopt);
  functions_.clear();
  if (processes_.empty()) return absl::OkStatus();
  selected_row_ = std::min(row, processes_.size() - 1);
  selected_ = processes_[selected_row_];

  const uint32_t pid = selected_->pid.value_or(0);
  Profile process = recent_;
  KeepSamples({.pids = {pid}}, process);
  std::vector<Sample> compared = counter_samples_;
  std::erase_if(compared,
                [&](const Sample& sample) { return process.threads[sample.thread].pid != pid; });
  // The counters' samples need names too, to fall in the right rows.
  const size_t timed = process.samples.size();
  process.samples.insert(process.samples.end(), compared.begin(), compared.end());
  RETURN_IF_ERROR(names_.Name(process, !before || before->name != selected_->name));
  process.samples.resize(timed);
  functions_ = TopTable(process, GroupBy::kFunction, compared);
  return absl::OkStatus();
}

std::string TopView::Heading() const {
  const ProfileHeader& header = recent_.header;
  const EventSummary cpu = Summarize(recent_, "cpu").chosen;
  const auto duration_ns = static_cast<double>(recent_.totals.duration_ns);
  std::string text =
      absl::StrFormat("%s: %s, last %s: %.2f of %d CPUs, %s", header.host.name, header.target,
                      FormatDurationNs(duration_ns), Share(cpu.total, duration_ns),
                      header.host.cpus, FormatCountOf(cpu.samples, "sample"));
  if (cpu.lost != 0) absl::StrAppend(&text, ", ", FormatCount(cpu.lost), " lost");
  if (pairs_.empty()) return text;
  return absl::StrCat(
      text, ", ",
      FormatRatios(EstimateRatios(pairs_, SumWeights(counter_samples_, header.events.size()))));
}

std::string TopView::ProcessTable(size_t rows) const {
  std::vector<TableColumn> columns = {{" ", true}, {"    PID", true}, {"    CPU", true}};
  AppendRatioColumns(pairs_, columns);
  columns.push_back({"Process"});
  std::vector<std::vector<std::string>> lines;
  const size_t first = selected_row_ < rows ? 0 : selected_row_ + 1 - rows;
  for (size_t i = first; i < std::min(first + rows, processes_.size()); ++i) {
    const TopRow& row = processes_[i];
    const double cpus = Share(row.self, static_cast<double>(recent_.totals.duration_ns));
    lines.push_back({i == selected_row_ ? ">" : "", absl::StrCat(row.pid.value_or(0)),
                     absl::StrFormat("%.1f%%", 100 * cpus)});
    AppendRatios(pairs_, row, lines.back());
    lines.back().push_back(row.name);
  }
  return FormatTable(columns, std::move(lines));
}

std::string TopView::FunctionTable(size_t rows) const {
  std::vector<TableColumn> columns = {{"      Self", true}, {"  Total", true}};
  AppendRatioColumns(pairs_, columns);
  columns.insert(columns.end(), {{"Binary"}, {"Function"}});
  std::vector<std::vector<std::string>> lines;
  const auto whole = static_cast<double>(selected_->self);
  for (const TopRow& row : absl::MakeSpan(functions_).subspan(0, rows)) {
    lines.push_back(
        {FormatPercent(Share(row.self, whole)), FormatPercent(Share(row.total, whole))});
    AppendRatios(pairs_, row, lines.back());
    lines.back().insert(lines.back().end(),
                        {std::string(BaseName(row.binary.value_or(""))), row.name});
  }
  return FormatTable(columns, std::move(lines));
}

std::string TopView::Render(size_t rows, size_t columns) const {
  const auto line = [columns](absl::string_view text) {
    return Shorten(Printable(text), columns) + "\n";
  };
  if (recent_.header.events.empty()) return line("Sampling...");
  if (!selected_) return absl::StrCat(line(Heading()), "\n", line("No task of the target ran."));
  const size_t room = std::max(rows, kLinesBesideRows + 2) - kLinesBesideRows;
  const size_t process_rows = std::min(processes_.size(), room / 2);
  return absl::StrCat(line(Heading()), "\n", ProcessTable(process_rows), "\n",
                      line(absl::StrCat("Functions of ", selected_->name, " (pid ",
                                        selected_->pid.value_or(0), ")")),
                      FunctionTable(room - process_rows));
}

}  // namespace wideprof
