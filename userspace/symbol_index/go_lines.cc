#include "userspace/symbol_index/go_lines.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

using Values = go::FunctionTable::Values;

constexpr int kMaxInliningDepth = 100;

int32_t ValueAt(const Values& values, uint64_t address, int32_t otherwise) {
  const auto* range = FindRange(absl::MakeConstSpan(values), address);
  return range == nullptr ? otherwise : range->value;
}

class GoIndexer {
 public:
  GoIndexer(const go::FunctionTable& table, IndexWriter& writer) : table_(table), writer_(writer) {}

  void Write(const go::Function& function) {
    function_ = function;
    files_ = table_.Read(function, function.files);
    lines_ = table_.Read(function, function.lines);
    calls_ = table_.Read(function, function.inlined_calls);
    piece_ = {};
    scopes_ = {{-1, piece_.AddScope(writer_.Intern(function.name), 0, 0, 0)}};
    for (const auto& range : calls_) ScopeOf(range.value, 0);

    std::vector<uint64_t> edges = {function.start, function.end};
    for (const Values* values : {&files_, &lines_, &calls_}) {
      for (const auto& range : *values) edges.push_back(range.end);
    }
    std::ranges::sort(edges);
    for (size_t i = 1; i < edges.size(); ++i) {
      const uint64_t at = edges[i - 1];
      if (at == edges[i]) continue;
      piece_.AddRow(at, edges[i], FileAt(at), ValueAt(lines_, at, 0),
                    scopes_[ValueAt(calls_, at, -1)]);
    }
    writer_.Append(std::move(piece_));
  }

 private:
  uint32_t ScopeOf(int32_t number, int depth) {
    if (const auto known = scopes_.find(number); known != scopes_.end()) return known->second;
    uint32_t scope = scopes_[-1];
    if (const auto call = table_.CallOf(function_, number); call && depth < kMaxInliningDepth) {
      const uint64_t at = call->call_address;
      const uint32_t caller = ScopeOf(ValueAt(calls_, at, -1), depth + 1);
      scope = piece_.AddScope(writer_.Intern(call->function), caller, FileAt(at),
                              ValueAt(lines_, at, 0));
    }
    return scopes_[number] = scope;
  }

  uint32_t FileAt(uint64_t address) {
    const int32_t file = ValueAt(files_, address, -1);
    const auto [entry, is_new] = file_names_.try_emplace({function_.first_file, file});
    if (is_new)
      entry->second = writer_.InternFile(WithoutDotSteps(table_.FileName(function_, file)));
    return entry->second;
  }

  const go::FunctionTable& table_;
  IndexWriter& writer_;
  absl::flat_hash_map<std::pair<uint32_t, int32_t>, uint32_t> file_names_;
  go::Function function_;
  Values files_, lines_, calls_;
  IndexPiece piece_;
  absl::flat_hash_map<int32_t, uint32_t> scopes_;
};

}  // namespace

void IndexGoLines(const go::FunctionTable& table, IndexWriter& writer) {
  GoIndexer indexer(table, writer);
  table.ForEach(0, UINT64_MAX, [&](const go::Function& function) { indexer.Write(function); });
}

}  // namespace wideprof
