#include "userspace/fleet/insight/question.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/units.h"
#include "userspace/fleet/insight/selection_sql.h"

namespace wideprof::fleet {

absl::StatusOr<Whole> Whole::Of(const Question& question, const Selection& selection,
                                const Amount& all) {
  // Without the filters on stacks this reads only the small table of totals.
  Selection of_sources = selection;
  std::erase_if(of_sources.filters, [](const Filter& filter) { return IsOnStacks(filter); });
  ASSIGN_OR_RETURN(const Rows hosts,
                   question.engine.Totals(of_sources, {{"host"}, 0, SIZE_MAX}, question.stop));
  double squares = 0;
  for (const Row& host : hosts.rows) squares += SquaresOf(host.self);
  Whole whole;
  whole.all_ = all;
  if (squares > 0) whole.inflation_ = squares / SquaresOf(hosts.all);
  return whole;
}

Part Whole::PartOf(const Amount& some) const {
  return {{some.value, SquaresOf(some) * inflation_}, {all_.value, SquaresOf(all_) * inflation_}};
}

std::string DescribeSamples(const Amount& all, const Selection& selection) {
  return absl::StrCat(FormatCountOf(all.samples, "sample"), " of ", selection.event);
}

absl::StatusOr<std::string> ExplainNoSamples(Engine& engine, const Selection& selection) {
  ASSIGN_OR_RETURN(const StoreContents contents, engine.Contents());
  if (contents.events.empty()) return "the store has no samples yet: ingest or collect some dumps";
  if (std::ranges::count(contents.events, selection.event, &Event::name) == 0) {
    const auto name = [](std::string* text, const Event& event) { *text += event.name; };
    return absl::StrCat("no dump in the store has recorded the event ", selection.event,
                        "; it has only ", absl::StrJoin(contents.events, ", ", name));
  }
  if (!selection.campaign.empty() &&
      std::ranges::count(contents.campaigns, selection.campaign) == 0) {
    return absl::StrCat(
        "the store has no campaign \"", selection.campaign, "\"; it has ",
        contents.campaigns.empty() ? "none" : absl::StrJoin(contents.campaigns, ", "));
  }
  return absl::StrCat("no samples of ", selection.event,
                      " match: check the filters and times. The store runs from ",
                      FormatUtc(contents.first_unix_ns), " to ", FormatUtc(contents.last_unix_ns),
                      " UTC");
}

absl::Status Describe(const Question& question, const Rows& rows, Answer& answer) {
  answer.unit = rows.unit;
  answer.summary = DescribeSamples(rows.all, question.selection);
  if (rows.all.samples == 0) {
    ASSIGN_OR_RETURN(answer.notices.emplace_back(),
                     ExplainNoSamples(question.engine, question.selection));
  }
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
