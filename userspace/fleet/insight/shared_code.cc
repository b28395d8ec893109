#include <algorithm>
#include <map>

#include "userspace/fleet/insight/charging.h"
#include "userspace/fleet/insight/code_kinds.h"
#include "userspace/fleet/insight/question.h"

namespace wideprof::fleet {
namespace {

using enum Answer::Kind;

constexpr size_t kKinds = kCodeKindNames.size();

// What a stack has in it, as the number of an account.
struct StackKinds {
  static StackKinds Of(int32_t account) {
    return {static_cast<CodeKind>(account >> kKinds), account & ((1 << kKinds) - 1)};
  }
  int32_t account() const { return static_cast<int32_t>(self) << kKinds | anywhere; }

  void Call(CodeKind kind, bool is_inlined) {
    if (kind < CodeKind::kUnnamed) anywhere |= 1 << static_cast<int>(kind);
    const bool owns_callees = self <= CodeKind::kCompression || is_inlined;
    if (kind < CodeKind::kUnnamed || !owns_callees) self = kind;
  }

  CodeKind self = CodeKind::kOther;
  int32_t anywhere = 0;  // a bit for each kind
};

Charges ChargeToKinds(const Dictionary& dictionary) {
  std::vector<CodeKind> kinds;
  kinds.reserve(dictionary.functions.size());
  for (const StoredFunction& function : dictionary.functions) {
    kinds.push_back(KindOfCode(function.name, dictionary.binaries[function.binary].binary));
  }
  Charges charges = {.account_of_node = LargeTable<int32_t>(dictionary.nodes.size())};
  for (size_t id = 0; id < dictionary.nodes.size(); ++id) {
    const StoredNode& node = dictionary.nodes[id];
    StackKinds stack;
    if (node.caller != kNoNode) {
      stack = StackKinds::Of(charges.account_of_node[node.caller]);
      const absl::Span<const StoredLocation> calls = dictionary.LocationsOf(node.frame);
      for (size_t i = calls.size(); i-- > 0;) {
        stack.Call(kinds[calls[i].function], i + 1 < calls.size());
      }
    }
    charges.account_of_node[id] = stack.account();
  }
  charges.accounts.resize(kKinds << kKinds);
  for (size_t account = 0; account < charges.accounts.size(); ++account) {
    const StackKinds stack = StackKinds::Of(account);
    for (size_t kind = 0; kind < kKinds; ++kind) {
      const bool is_self = kind == static_cast<size_t>(stack.self);
      if (is_self || (stack.anywhere >> kind & 1) != 0) {
        charges.accounts[account].push_back({{kCodeKindNames[kind]}, is_self});
      }
    }
  }
  return charges;
}

// A row for each kind, whose keys are the kind and the service that spends the most in it.
std::vector<Row> SumServices(const Rows& found, std::map<std::string, size_t>& services) {
  std::vector<Row> sums;
  for (const Row& row : found.rows) {
    auto sum = std::ranges::find(sums, row.keys[0], [](const Row& own) { return own.keys[0]; });
    if (sum == sums.end()) sum = sums.insert(sum, {row.keys});
    sum->self += row.self;
    sum->total += row.total;
    ++services[row.keys[0]];
  }
  std::ranges::stable_sort(sums, {}, [](const Row& row) {
    const bool is_rest = row.keys[0] == "unnamed" || row.keys[0] == "other";
    return std::pair(is_rest, -row.self.value);
  });
  return sums;
}

}  // namespace

absl::StatusOr<Answer> AskSharedCode(const Question& question) {
  const bool is_summed = question.options.by.empty();
  const std::string by = is_summed ? "service" : question.options.by;
  const auto find = [&](const Query& query) { return Charge(query, by, ChargeToKinds); };
  ASSIGN_OR_RETURN(const Rows found, question.engine.Find(question.selection, "shared-code " + by,
                                                          find, question.stop));
  ASSIGN_OR_RETURN(const Whole whole, Whole::Of(question, question.selection, found.all));
  Answer answer = {.columns = {{"code"},
                               {"share", kShare},
                               {"error", kShare},
                               {"total", kShare},
                               {"value", kValue},
                               {"samples", kCount},
                               {is_summed ? "largest" : by}}};
  if (is_summed) answer.columns.push_back({"services", kCount});
  std::map<std::string, size_t> services;
  for (const Row& row : is_summed ? SumServices(found, services) : found.rows) {
    if (!is_summed && row.keys[0] == "other") continue;
    answer.rows.push_back({row.keys[0], whole.ShareOf(row.self), whole.ErrorOf(row.self),
                           whole.ShareOf(row.total), row.self.value, row.self.samples,
                           row.keys[1]});
    if (is_summed) answer.rows.back().emplace_back(services[row.keys[0]]);
  }
  if (std::ranges::any_of(found.rows, [](const Row& row) { return row.keys[0] == "unnamed"; })) {
    answer.notices.emplace_back(
        "unnamed code may be shared too: libc's memmove has a name only in libc's debug file. Add "
        "symbols with: wideprof symbols add FILE --symbols STORE/symbols");
  }
  RETURN_IF_ERROR(Describe(question, found, answer));
  return answer;
}

}  // namespace wideprof::fleet
