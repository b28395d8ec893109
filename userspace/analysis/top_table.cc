#include "userspace/analysis/top_table.h"

#include <algorithm>
#include <future>
#include <thread>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/analysis/stack_walk.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

// Gives each distinct identity a row.
class RowIndex {
 public:
  explicit RowIndex(std::vector<TopRow>& rows) : rows_(rows) {}

  // `describe` is called for a new row only.
  uint32_t Find(uint64_t number, absl::string_view text, auto describe) {
    const auto [entry, added] = ids_.try_emplace({number, std::string(text)}, rows_.size());
    if (added) rows_.push_back(describe());
    return entry->second;
  }

 private:
  std::vector<TopRow>& rows_;
  absl::flat_hash_map<std::pair<uint64_t, std::string>, uint32_t> ids_;
};

// For each binary, the first one with the same content.
std::vector<BinaryId> FirstCopies(const std::vector<Binary>& binaries) {
  std::vector<BinaryId> first;
  absl::flat_hash_map<absl::string_view, BinaryId> ids;
  for (const Binary& binary : binaries) {
    const std::string& identity = binary.sha256.empty() ? binary.path : binary.sha256;
    first.push_back(ids.try_emplace(identity, first.size()).first->second);
  }
  return first;
}

FrameKeys RowsOfFrames(const Profile& profile, GroupBy by, std::vector<TopRow>& rows) {
  const std::vector<BinaryId> first_copies = FirstCopies(profile.binaries);
  const bool by_name = by == GroupBy::kFunctionName || by == GroupBy::kBinaryName;
  RowIndex index(rows);
  TextNumbers known;
  FrameKeys keys;
  for (const Frame& frame : profile.frames) {
    absl::InlinedVector<uint32_t, 4> found;
    const BinaryId id = first_copies[frame.binary];
    const Binary& binary = profile.binaries[id];
    const uint32_t within = by_name ? 0 : id;
    const auto row_of = [&](absl::string_view name) {
      return index.Find(within, name, [&] { return TopRow{std::string(name), binary.path}; });
    };
    if (by == GroupBy::kBinary || by == GroupBy::kBinaryName) {
      found.push_back(row_of(BaseName(binary.path)));
    } else if (frame.locations.empty()) {
      found.push_back(row_of(UnnamedLabel(binary, frame.function_offset)));
    } else {
      for (size_t i = frame.locations.size(); i-- > 0;) {
        const SharedText& name = frame.locations[i].function;
        found.push_back(known.Of(name, [&] { return row_of(name); }, within));
      }
    }
    keys.Add(found);
  }
  return keys;
}

// Row 0 takes the samples with no frames.
uint32_t RowOfLeaf(const Profile& profile, const FrameKeys& keys, const Sample& sample) {
  return sample.stack == kEmptyStack ? 0 : keys[profile.stack_nodes[sample.stack].frame].back();
}

void Compare(const Profile& profile, const Sample& sample, TopRow& row) {
  row.compared.resize(profile.header.events.size());
  row.compared[sample.event].Add(sample);
}

// A row's total is the weight that passes while it is on the stack, however many times.
class StackSums {
 public:
  StackSums(const Profile& profile, const FrameKeys& keys, size_t rows)
      : profile_(profile), keys_(keys), sums_(rows), selves_(rows) {}

  void Enter(FrameId frame) {
    for (const uint32_t row : keys_[frame]) {
      Sum& sum = sums_[row];
      if (sum.times_on_stack++ != 0) continue;
      sum.total -= passed_;
      sum.squares -= passed_squares_;
    }
  }
  void Leave(FrameId frame) {
    for (const uint32_t row : keys_[frame]) {
      Sum& sum = sums_[row];
      if (--sum.times_on_stack != 0) continue;
      sum.total += passed_;
      sum.squares += passed_squares_;
    }
  }
  void Visit(const Sample& sample) {
    Self& self = selves_[RowOfLeaf(profile_, keys_, sample)];
    self.weight += sample.weight;
    self.samples += sample.count;
    self.squares += SquaredWeights(sample);
    passed_squares_ += SquaredWeights(sample);
    passed_ += sample.weight;
  }

  void AddTo(std::vector<TopRow>& rows) const {
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].self += selves_[i].weight;
      rows[i].samples += selves_[i].samples;
      rows[i].total += i == 0 ? selves_[i].weight : sums_[i].total;
      rows[i].self_squares += selves_[i].squares;
      rows[i].total_squares += i == 0 ? selves_[i].squares : sums_[i].squares;
    }
  }

 private:
  struct Sum {
    uint64_t total = 0;
    double squares = 0;
    uint32_t times_on_stack = 0;
  };
  struct Self {
    uint64_t weight = 0;
    uint64_t samples = 0;
    double squares = 0;
  };

  const Profile& profile_;
  const FrameKeys& keys_;
  std::vector<Sum> sums_;
  std::vector<Self> selves_;
  uint64_t passed_ = 0;
  double passed_squares_ = 0;
};

std::vector<TopRow> SumByStack(const Profile& profile, GroupBy by,
                               absl::Span<const Sample> compared) {
  auto [rows, keys] = SumByFrames(profile, by);
  for (const Sample& sample : compared) {
    Compare(profile, sample, rows[RowOfLeaf(profile, keys, sample)]);
  }
  return std::move(rows);
}

uint32_t RowOfThread(const Thread& thread, GroupBy by, RowIndex& index) {
  const std::string& process = thread.process_name;
  switch (by) {
    case GroupBy::kProgram:
      return index.Find(0, process, [&] { return TopRow{.name = process, .processes = 0}; });
    case GroupBy::kProcess:
      return index.Find(thread.pid, process,
                        [&] { return TopRow{.name = process, .pid = thread.pid}; });
    case GroupBy::kThread:
      return index.Find(uint64_t{thread.pid} << 32 | thread.tid, thread.thread_name, [&] {
        return TopRow{
            .name = thread.thread_name, .process = process, .pid = thread.pid, .tid = thread.tid};
      });
    default:
      return index.Find(0, thread.cgroup, [&] {
        return TopRow{.name = thread.cgroup.empty() ? "[unknown]" : thread.cgroup,
                      .container = thread.container};
      });
  }
}

void Count(const Sample& sample, TopRow& row) {
  row.total = row.self += sample.weight;
  row.total_squares = row.self_squares += SquaredWeights(sample);
  row.samples += sample.count;
}

std::vector<TopRow> SumByThread(const Profile& profile, GroupBy by,
                                absl::Span<const Sample> compared) {
  constexpr uint32_t kNoRow = UINT32_MAX;
  std::vector<TopRow> rows;
  RowIndex index(rows);
  std::vector<uint32_t> row_of_thread(profile.threads.size(), kNoRow);
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> pids_of_rows;
  for (const Sample& sample : profile.samples) {
    uint32_t& row = row_of_thread[sample.thread];
    if (row == kNoRow) {
      const Thread& thread = profile.threads[sample.thread];
      row = RowOfThread(thread, by, index);
      if (by == GroupBy::kProgram && pids_of_rows.emplace(row, thread.pid).second) {
        rows[row].pid = ++*rows[row].processes == 1 ? std::optional(thread.pid) : std::nullopt;
      }
    }
    Count(sample, rows[row]);
  }
  for (const Sample& sample : compared) {
    uint32_t& row = row_of_thread[sample.thread];
    if (row == kNoRow) row = RowOfThread(profile.threads[sample.thread], by, index);
    Compare(profile, sample, rows[row]);
  }
  return rows;
}

std::vector<TopRow> SumByCpu(const Profile& profile, absl::Span<const Sample> compared) {
  std::vector<TopRow> rows;
  for (const Sample& sample : profile.samples) {
    for (uint32_t cpu = rows.size(); cpu <= sample.cpu; ++cpu) {
      rows.push_back({.name = absl::StrCat(cpu), .cpu = cpu});
    }
    Count(sample, rows[sample.cpu]);
  }
  for (const Sample& sample : compared) {
    if (sample.cpu < rows.size()) Compare(profile, sample, rows[sample.cpu]);
  }
  return rows;
}

}  // namespace

FrameRows SumByFrames(const Profile& profile, GroupBy by) {
  std::vector<TopRow> rows = {{.name = "[no stack]", .binary = ""}};
  FrameKeys keys = RowsOfFrames(profile, by, rows);
  constexpr size_t kLeastSamplesPerThread = 100'000;
  const size_t threads =
      std::clamp<size_t>(profile.samples.size() / kLeastSamplesPerThread, 1,
                         std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  const size_t share = profile.samples.size() / threads + 1;
  std::vector<std::future<StackSums>> parts;
  for (size_t first = 0; first < profile.samples.size(); first += share) {
    parts.push_back(std::async([&, first, row_count = rows.size()] {
      StackSums sums(profile, keys, row_count);
      WalkStacks(profile, absl::MakeSpan(profile.samples).subspan(first, share), sums);
      return sums;
    }));
  }
  for (std::future<StackSums>& part : parts) part.get().AddTo(rows);
  return {std::move(rows), std::move(keys)};
}

std::vector<TopRow> TopTable(const Profile& profile, GroupBy by,
                             absl::Span<const Sample> compared) {
  const bool by_stack = by == GroupBy::kFunction || by == GroupBy::kBinary ||
                        by == GroupBy::kFunctionName || by == GroupBy::kBinaryName;
  std::vector<TopRow> rows = by_stack              ? SumByStack(profile, by, compared)
                             : by == GroupBy::kCpu ? SumByCpu(profile, compared)
                                                   : SumByThread(profile, by, compared);
  // Rows are large, so their addresses are sorted instead.
  std::vector<TopRow*> order;
  for (TopRow& row : rows) {
    if (row.total != 0 || row.samples != 0) order.push_back(&row);
  }
  std::stable_sort(order.begin(), order.end(), [](const TopRow* a, const TopRow* b) {
    return std::tie(b->self, b->total, a->name) < std::tie(a->self, a->total, b->name);
  });
  std::vector<TopRow> sorted;
  sorted.reserve(order.size());
  for (TopRow* row : order) sorted.push_back(std::move(*row));
  return sorted;
}

}  // namespace wideprof
