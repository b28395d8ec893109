#include "userspace/cli/text_table.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"

namespace wideprof {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kLeastTextColumns = 8;

size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : SIZE_MAX;
}

bool WantsBold() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr && terminal != nullptr &&
         absl::string_view(terminal) != "dumb";
}

void Narrow(const std::vector<TableColumn>& columns, size_t limit, std::vector<size_t>& widths) {
  for (size_t used = std::reduce(widths.begin(), widths.end()) + kGap * (widths.size() - 1);
       used > limit; --used) {
    size_t* widest = nullptr;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (!columns[i].is_number && (widest == nullptr || widths[i] > *widest)) widest = &widths[i];
    }
    if (widest == nullptr || *widest <= kLeastTextColumns) return;
    --*widest;
  }
}

}  // namespace

std::string FormatTable(const std::vector<TableColumn>& columns,
                        std::vector<std::vector<std::string>> rows) {
  std::vector<std::string>& titles = *rows.emplace(rows.begin());
  for (const TableColumn& column : columns) titles.push_back(column.title);
  std::vector<size_t> widths(columns.size());
  for (std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < columns.size(); ++i) {
      row[i] = Printable(row[i]);
      widths[i] = std::max(widths[i], ColumnsOf(row[i]));
    }
  }
  Narrow(columns, TerminalColumns(), widths);

  std::string table;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::string cell = Shorten(row[i], widths[i]);
      const std::string padding(widths[i] - ColumnsOf(cell), ' ');
      line += columns[i].is_number ? padding + cell : cell + padding;
      line.append(kGap, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    const bool bold = table.empty() && WantsBold();
    absl::StrAppend(&table, bold ? "\x1b[1m" : "", line, bold ? "\x1b[0m\n" : "\n");
  }
  return table;
}

absl::StatusOr<size_t> ParseRowLimit(absl::string_view text) {
  size_t rows = 0;
  if (text != "all" && !absl::SimpleAtoi(text, &rows)) {
    return absl::InvalidArgumentError(
        absl::StrCat("-n takes a number of rows or \"all\", not \"", text, "\""));
  }
  return rows == 0 ? SIZE_MAX : rows;
}

std::string FormatRowsLeftOut(size_t rows) {
  return rows == 0 ? "" : absl::StrCat("(", FormatCount(rows), " more: -n shows more rows)\n");
}

std::string FormatPercent(double share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return absl::StrFormat("%.1f%%", 100 * (share < 1 ? std::min(share, 0.999) : share));
}

std::string FormatWeight(uint64_t weight, absl::string_view unit) {
  if (unit == "nanoseconds") return FormatDurationNs(weight);
  return unit == "bytes" ? FormatBytes(weight) : FormatCount(weight);
}

std::string FormatSize(const Event& event, const EventSummary& size) {
  if (event.name == kEventOfUnknownKind) return FormatCountOf(size.total, "sample");
  return absl::StrCat(
      FormatWeight(size.total, event.unit), " of ", event.name == "cpu" ? "CPU time" : event.name,
      event.has_sample_counts ? " in " + FormatCountOf(size.samples, "sample") : "");
}

std::string TitleOfRatio(const Ratio& ratio) {
  return absl::StrCat(ratio.kind->title, ratio.core_type.empty() ? "" : " on ", ratio.core_type);
}

std::string FormatRatio(const Ratio& ratio) {
  if (!ratio.value) return "-";
  const double scale = ratio.kind->is_share ? 100 : 1;
  std::string text =
      absl::StrFormat("%.2f%s", scale * *ratio.value, ratio.kind->is_share ? "%" : "");
  if (ratio.error) absl::StrAppendFormat(&text, " ±%.2f", std::max(scale * *ratio.error, 0.01));
  return text;
}

std::string FormatRatios(const std::vector<Ratio>& ratios) {
  return absl::StrJoin(ratios, ", ", [](std::string* text, const Ratio& ratio) {
    absl::StrAppend(text, TitleOfRatio(ratio), " ", FormatRatio(ratio));
  });
}

std::string FormatLocalTime(int64_t unix_ns) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S %Z", absl::FromUnixNanos(unix_ns),
                          absl::LocalTimeZone());
}

}  // namespace wideprof
