// Asks the query API one question three times, and prints each time and the answer as JSON: with
// nothing loaded, with the dictionaries loaded, and from the cache of another engine.
//
//   time_queries STORE {functions|lines|flame|series|by=DIMENSION}
//   [FILTER|from=SECONDS|to=SECONDS]...
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "userspace/fleet/query/engine.h"

namespace wideprof::fleet {
namespace {

// Returns how many samples the answer rests on.
absl::StatusOr<uint64_t> Ask(Engine& engine, absl::string_view question,
                             const Selection& selection) {
  if (question == "flame") {
    ASSIGN_OR_RETURN(const SelectedProfile flame, engine.ProfileOf(selection, {.min_share = 1e-4}));
    return flame.all.samples;
  }
  absl::StatusOr<Rows> rows =
      absl::InvalidArgumentError(absl::StrCat("no question is called ", question));
  if (question == "functions") rows = engine.TopFunctions(selection);
  if (question == "lines") rows = engine.TopLines(selection);
  if (question == "series") rows = engine.Totals(selection, {{"service"}, 600 * kSecondNs});
  if (absl::ConsumePrefix(&question, "by="))
    rows = engine.Totals(selection, {{std::string(question)}});
  RETURN_IF_ERROR(rows.status());
  return rows->all.samples;
}

absl::Status Time(const std::string& store, absl::string_view question, absl::Span<char*> words) {
  Selection selection;
  for (absl::string_view word : words) {
    int64_t* const bound = absl::ConsumePrefix(&word, "from=") ? &selection.from_unix_ns
                           : absl::ConsumePrefix(&word, "to=") ? &selection.to_unix_ns
                                                               : nullptr;
    if (bound != nullptr && absl::SimpleAtoi(word, bound)) {
      *bound *= kSecondNs;
    } else {
      ASSIGN_OR_RETURN(selection.filters.emplace_back(), ParseFilter(word));
    }
  }
  // It selects everything, and keeps the answers of earlier runs out of the cache's reach.
  selection.filters.push_back({"host", {absl::StrCat(UnixNs())}, true});
  ASSIGN_OR_RETURN(const auto engine, Engine::Open(store));
  ASSIGN_OR_RETURN(const auto other, Engine::Open(store));
  std::string json;
  uint64_t samples = 0;
  for (const absl::string_view run : {"cold", "warm", "repeated"}) {
    if (run == "warm") selection.filters.back().values[0] += "+";
    const int64_t start_ns = MonotonicNs();
    ASSIGN_OR_RETURN(samples, Ask(run == "repeated" ? *other : *engine, question, selection));
    absl::StrAppendFormat(&json, "\"%s\": %.4f, ", run, (MonotonicNs() - start_ns) / 1e9);
  }
  absl::PrintF("{%s\"samples\": %d}\n", json, samples);
  return absl::OkStatus();
}

}  // namespace
}  // namespace wideprof::fleet

int main(int argc, char** argv) {
  const absl::Status status =
      argc < 3 ? absl::InvalidArgumentError("give a store and a question")
               : wideprof::fleet::Time(argv[1], argv[2], {argv + 3, static_cast<size_t>(argc - 3)});
  if (!status.ok()) absl::FPrintF(stderr, "time_queries: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
