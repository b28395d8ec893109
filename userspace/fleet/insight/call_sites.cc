#include "userspace/base/text.h"
#include "userspace/fleet/insight/charging.h"
#include "userspace/fleet/insight/code_kinds.h"
#include "userspace/fleet/insight/question.h"

namespace wideprof::fleet {
namespace {

using enum Answer::Kind;

// Each stack goes to its innermost function that is not plumbing, or else to its leaf.
Charges ChargeToCallers(const Dictionary& dictionary) {
  Charges charges = {.account_of_node = LargeTable<int32_t>(dictionary.nodes.size())};
  std::vector<char> is_plumbing;
  for (const StoredFunction& function : dictionary.functions) {
    const Binary& binary = dictionary.binaries[function.binary].binary;
    is_plumbing.push_back(function.binary == kNoBinary || IsPlumbing(function.name, binary));
    charges.accounts.push_back({{{function.name, std::string(BaseName(binary.path))}}});
  }
  for (size_t id = 0; id < dictionary.nodes.size(); ++id) {
    const StoredNode& node = dictionary.nodes[id];
    const absl::Span<const StoredLocation> calls = dictionary.LocationsOf(node.frame);
    int32_t site =
        node.caller == kNoNode ? calls[0].function : charges.account_of_node[node.caller];
    for (size_t i = calls.size(); i-- > 0;) {
      if (is_plumbing[site] || !is_plumbing[calls[i].function]) site = calls[i].function;
    }
    charges.account_of_node[id] = site;
  }
  return charges;
}

}  // namespace

absl::StatusOr<Answer> AskCallSites(const Question& question) {
  const std::string by = question.options.by.empty() ? "service" : question.options.by;
  const auto find = [&](const Query& query) { return Charge(query, by, ChargeToCallers); };
  ASSIGN_OR_RETURN(const Rows found, question.engine.Find(question.selection, "call-sites " + by,
                                                          find, question.stop));
  ASSIGN_OR_RETURN(const Whole whole, Whole::Of(question, question.selection, found.all));
  Answer answer = {.columns = {{"share", kShare},
                               {"error", kShare},
                               {"value", kValue},
                               {"samples", kCount},
                               {"function"},
                               {"binary"},
                               {by}}};
  for (const Row& row : found.rows) {
    answer.rows.push_back({whole.ShareOf(row.self), whole.ErrorOf(row.self), row.self.value,
                           row.self.samples, row.keys[0], row.keys[1], row.keys[2]});
  }
  RETURN_IF_ERROR(Describe(question, found, answer));
  return answer;
}

}  // namespace wideprof::fleet
