// The functions of a selection, or of two side by side. Unlike a large graph, it is exact.
#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "userspace/fleet/insight/code_kinds.h"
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

struct Compared {
  std::array<Row, 2> sides;  // before and after; only the second has keys
  ShareChange self;
  ShareChange total;
};

// By name alone, since builds differ. A binary's unnamed functions are one.
std::vector<Compared> Match(const std::array<Rows, 2>& tops) {
  absl::flat_hash_map<std::string, size_t> indexes;
  std::vector<Compared> matched;
  for (const int side : {1, 0}) {
    for (const Row& row : tops[side].rows) {
      const std::string name = IsUnnamed(row.keys[0]) ? NameOfUnnamed(row.keys[1]) : row.keys[0];
      const auto [entry, added] = indexes.try_emplace(name, matched.size());
      if (added) matched.emplace_back().sides[1].keys = {name, row.keys[1]};
      Row& sum = matched[entry->second].sides[side];
      sum.self += row.self;
      // Unnamed functions call each other, so their totals have no sum, but only a least value.
      if (!IsUnnamed(row.keys[0])) {
        sum.total += row.total;
      } else {
        sum.total = std::ranges::max({sum.total, row.total, sum.self}, {}, &Amount::value);
      }
      sum.total = std::ranges::min(sum.total, tops[side].all, {}, &Amount::value);
    }
  }
  return matched;
}

Reply Compare(const Call& call, size_t limit, bool by_total) {
  std::array<Rows, 2> tops;
  std::array<Whole, 2> wholes;
  for (const int side : {0, 1}) {
    ASSIGN_OR_RETURN(const Selection selection, call.Selected(side == 0 ? "base_" : ""));
    ASSIGN_OR_RETURN(tops[side], call.engine().TopFunctions(selection, {SIZE_MAX}, call.stop));
    ASSIGN_OR_RETURN(wholes[side], call.WholeOf(selection, tops[side].all));
  }
  std::vector<Compared> matched = Match(tops);
  const double deviations = NoiseDeviations(matched.size());
  std::vector<const Compared*> order;
  for (Compared& each : matched) {
    const auto compare = [&](Amount Row::* amount) {
      return CompareShares(wholes[0].PartOf(each.sides[0].*amount),
                           wholes[1].PartOf(each.sides[1].*amount), deviations);
    };
    each.self = compare(&Row::self);
    each.total = compare(&Row::total);
    order.push_back(&each);
  }
  std::ranges::stable_sort(order, {}, [&](const Compared* each) {
    const ShareChange& share = by_total ? each->total : each->self;
    return std::pair(!share.significant(), -std::abs(share.change()));
  });
  Json answer = JsonOf(tops[tops[1].unit.empty() ? 0 : 1].unit, tops[1].all);
  answer.update({{"base_value", tops[0].all.value},
                 {"base_samples", tops[0].all.samples},
                 {"functions", order.size()},
                 {"rows", Json::array()}});
  for (const Compared* each : absl::MakeSpan(order).subspan(0, limit)) {
    answer["rows"].emplace_back(JsonOfRow(each->sides[1], wholes[1]))["change"] = {
        {"self", JsonOfChange(each->self)}, {"total", JsonOfChange(each->total)}};
  }
  return JsonContent(answer);
}

}  // namespace

Reply GetTop(const Call& call) {
  ASSIGN_OR_RETURN(const size_t limit, call.Number("limit", 1, kMaxRows, 200));
  const absl::string_view sort = call.request.Parameter("sort");
  if (!sort.empty() && sort != "self" && sort != "total")
    return absl::InvalidArgumentError("sort takes self or total");
  if (call.request.Parameter("compare") == "1") return Compare(call, limit, sort == "total");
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
