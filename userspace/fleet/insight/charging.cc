#include "userspace/fleet/insight/charging.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace wideprof::fleet {
namespace {

using RowOfKeys = absl::flat_hash_map<std::vector<std::string>, Row>;

absl::Status AddShard(const ShardScan& scan, const ResolvedDimension& dimension,
                      const Charges& charges, RowOfKeys& rows, Amount& all) {
  const std::vector<Source>& sources = scan.dictionary().sources;
  using OfAccount = absl::flat_hash_map<int32_t, Amount>;
  std::map<absl::string_view, OfAccount> of_value;
  std::vector<OfAccount*> of_source(sources.size());
  RETURN_IF_ERROR(scan.Read({dimension.grain(), /*node=*/true}, [&](const SelectedRows& in) {
    for (const uint16_t row : in.rows) {
      OfAccount*& sums = of_source[in.source[row]];
      if (sums == nullptr) sums = &of_value[dimension.ValueOf(sources[in.source[row]])];
      (*sums)[charges.account_of_node[in.node[row]]] += in.AmountAt(row);
    }
  }));
  for (const auto& [value, sums] : of_value) {
    for (const auto& [account, amount] : sums) {
      all += amount;
      for (Charges::Entry entry : charges.accounts[account]) {
        entry.keys.emplace_back(value);
        Row& row = rows[std::move(entry.keys)];
        row.total += amount;
        if (entry.is_self) row.self += amount;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Rows> Charge(const Query& query, const std::string& dimension,
                            absl::FunctionRef<Charges(const Dictionary&)> charges_of) {
  ASSIGN_OR_RETURN(const ResolvedDimension resolved, ResolvedDimension::Of(dimension));
  if (!resolved.is_of_source()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "this query can't be by ", dimension, ": take one such as service, host or label:KEY"));
  }
  Rows result;
  RowOfKeys rows;
  RETURN_IF_ERROR(ShardScan::ForEach(query, true, result.unit, [&](const ShardScan& scan) {
    return AddShard(scan, resolved, charges_of(scan.dictionary()), rows, result.all);
  }));
  for (const auto& [keys, row] : rows) result.rows.emplace_back(row).keys = keys;
  std::ranges::sort(result.rows, [](const Row& a, const Row& b) {
    return a.self.value != b.self.value ? a.self.value > b.self.value : a.keys < b.keys;
  });
  result.distinct = result.rows.size();
  return result;
}

}  // namespace wideprof::fleet
