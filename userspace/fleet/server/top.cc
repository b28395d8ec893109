// The functions of a selection, or of two side by side. Unlike a large graph, it is exact.
#include <array>

#include "userspace/fleet/insight/function_changes.h"
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {
namespace {

Json JsonOfRow(const Row& row, const Whole& whole) {
  return {{"name", row.keys[0]},
          {"binary", row.keys[1]},
          {"self", row.self.value},
          {"total", row.total.value},
          {"samples", row.self.samples},
          {"total_samples", row.total.samples},
          {"error", whole.ErrorOf(row.self)}};
}

Json JsonOfChange(const ShareChange& change) {
  return {{"before", change.before},
          {"after", change.after},
          {"noise", change.noise},
          {"significant", change.significant()}};
}

Reply Compare(const Call& call, size_t limit, bool by_total) {
  std::array<Rows, 2> tops;
  std::array<Whole, 2> wholes;
  for (const int side : {0, 1}) {
    ASSIGN_OR_RETURN(const Selection selection, call.Selected(side == 0 ? "base_" : ""));
    ASSIGN_OR_RETURN(tops[side], call.engine().TopFunctions(selection, {SIZE_MAX}, call.stop));
    ASSIGN_OR_RETURN(wholes[side], call.WholeOf(selection, tops[side].all));
  }
  const std::vector<FunctionChange> changes = CompareFunctions(tops, wholes, by_total);
  Json answer = JsonOf(tops[tops[1].unit.empty() ? 0 : 1].unit, tops[1].all);
  answer.update({{"base_value", tops[0].all.value},
                 {"base_samples", tops[0].all.samples},
                 {"functions", changes.size()},
                 {"rows", Json::array()}});
  for (const FunctionChange& each : absl::MakeSpan(changes).subspan(0, limit)) {
    answer["rows"].emplace_back(JsonOfRow(each.sides[1], wholes[1]))["change"] = {
        {"self", JsonOfChange(each.self)}, {"total", JsonOfChange(each.total)}};
  }
  return JsonContent(answer);
}

Reply CompareOnce(const Call& call, size_t limit, bool by_total) {
  ASSIGN_OR_RETURN(const StoreContents contents, call.engine().Contents());
  RecentReplies& recent = call.site.comparisons;
  if (auto kept = recent.Find(contents.generation, call.request.query))
    return HttpResponse(*std::move(kept));
  Reply reply = Compare(call, limit, by_total);
  if (reply.ok()) recent.Keep(contents.generation, call.request.query, *reply);
  return reply;
}

}  // namespace

Reply GetTop(const Call& call) {
  ASSIGN_OR_RETURN(const size_t limit, call.Number("limit", 1, kMaxRows, 200));
  const absl::string_view sort = call.request.Parameter("sort");
  if (!sort.empty() && sort != "self" && sort != "total")
    return absl::InvalidArgumentError("sort takes self or total");
  if (call.request.Parameter("compare") == "1") return CompareOnce(call, limit, sort == "total");
  ASSIGN_OR_RETURN(const Selection selection, call.Selected());
  ASSIGN_OR_RETURN(const Rows top,
                   call.engine().TopFunctions(selection, {limit, sort == "total"}, call.stop));
  ASSIGN_OR_RETURN(const Whole whole, call.WholeOf(selection, top.all));
  Json answer = JsonOf(top.unit, top.all);
  answer["functions"] = top.distinct;
  Json& rows = answer["rows"] = Json::array();
  for (const Row& row : top.rows) rows.push_back(JsonOfRow(row, whole));
  return JsonContent(answer);
}

}  // namespace wideprof::fleet
