// One function: its callers, its callees and its source lines.
#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "userspace/base/text.h"
#include "userspace/fleet/server/calls.h"
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"
#include "userspace/symbolize/source_files.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxSampledLines = 20'000;
constexpr size_t kMaxSources = 20;
constexpr size_t kMaxCalls = 200;
constexpr size_t kMaxLineBytes = 1000;
constexpr uint32_t kContextLines = 5;

struct SampledSource {
  struct Line {
    double self = 0;
    double total = 0;
  };
  std::string binary;
  std::string file;
  std::string build;
  double total = 0;
  std::map<uint32_t, Line> lines;
};

// The heaviest first.
std::vector<SampledSource> GroupBySource(const Rows& lines) {
  std::map<std::pair<std::string, std::string>, SampledSource> by_key;
  for (const Row& row : lines.rows) {
    const auto& [binary, file, line, build] =
        std::tie(row.keys[1], row.keys[2], row.keys[3], row.keys[4]);
    SampledSource& source = by_key.try_emplace({build, file}, binary, file, build).first->second;
    source.total += row.total.value;
    if (uint32_t number = 0; absl::SimpleAtoi(line, &number) && number != 0) {
      source.lines[number].self += row.self.value;
      source.lines[number].total += row.total.value;
    }
  }
  std::vector<SampledSource> sources;
  sources.reserve(by_key.size());
  for (auto& [key, source] : by_key) sources.push_back(std::move(source));
  std::ranges::stable_sort(sources, std::greater(), &SampledSource::total);
  sources.resize(std::min(sources.size(), kMaxSources));
  return sources;
}

// Debug info may name any file, so the name is only ever a key in the symbol store.
absl::StatusOr<std::vector<std::string>> StoredText(const SymbolStore& symbols,
                                                    const SampledSource& source) {
  if (source.file.empty()) {
    return absl::NotFoundError(
        "The symbol store has no line tables for this build. Upload its debug file.");
  }
  const std::optional<std::string> path = symbols.SourcePath(source.build, source.file);
  if (path) return ReadSourceLines(*path);
  return absl::NotFoundError(
      "The symbol store has no sources of this build. Upload them, or run: wideprof symbols add "
      "BINARY --sources TREE --symbols STORE/symbols");
}

Json Annotate(const SymbolStore& symbols, SampledSource source) {
  const absl::StatusOr<std::vector<std::string>> text = StoredText(symbols, source);
  const size_t length = text.ok() ? text->size() : 0;
  for (const auto& [sampled, sums] : std::map(source.lines)) {
    const size_t last = std::min(size_t{sampled} + kContextLines, length);
    for (size_t line = sampled - std::min(sampled - 1, kContextLines); line <= last; ++line)
      source.lines.try_emplace(line);
  }
  Json lines = Json::array();
  for (const auto& [line, sums] : source.lines) {
    lines.push_back(
        {{"line", line},
         {"self", sums.self},
         {"total", sums.total},
         {"text",
          line <= length ? Json(ValidUtf8((*text)[line - 1].substr(0, kMaxLineBytes))) : Json()}});
  }
  return {{"file", source.file},
          {"binary", source.binary},
          {"build_id", source.build},
          {"lines", lines},
          {"missing", text.ok() ? Json() : Json(std::string(text.status().message()))}};
}

// The `other` ends of the calls whose `own` end is the function.
Json JsonOfCalls(const Calls& calls, std::string Calls::Edge::* own,
                 std::string Calls::Edge::* other) {
  Json json = Json::array();
  for (const Calls::Edge& edge : calls.edges) {
    if (edge.*own == calls.functions[0].name && json.size() < kMaxCalls)
      json.push_back({{"name", edge.*other}, {"value", edge.value}});
  }
  return json;
}

}  // namespace

Reply GetFunction(const Call& call) {
  ASSIGN_OR_RETURN(const Selection selection, call.Selected());
  const std::string name(call.request.Parameter("name"));
  if (name.empty()) return absl::InvalidArgumentError("name the function with name=NAME");
  ASSIGN_OR_RETURN(const Rows lines,
                   call.engine().TopLines(selection, {kMaxSampledLines, true, name}, call.stop));
  ASSIGN_OR_RETURN(const Calls calls, CallsAround(call.engine(), selection, name, call.stop));
  Json answer = JsonOf(lines.unit, lines.all);
  answer.update({{"name", name},
                 {"binary", calls.functions[0].binary},
                 {"self", calls.functions[0].self},
                 {"total", calls.functions[0].total},
                 {"callers", JsonOfCalls(calls, &Calls::Edge::callee, &Calls::Edge::caller)},
                 {"callees", JsonOfCalls(calls, &Calls::Edge::caller, &Calls::Edge::callee)},
                 {"sources", Json::array()}});
  for (SampledSource& source : GroupBySource(lines))
    answer["sources"].push_back(Annotate(call.site.symbols, std::move(source)));
  return JsonContent(answer);
}

}  // namespace wideprof::fleet
