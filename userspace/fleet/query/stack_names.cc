#include "userspace/fleet/query/stack_names.h"

namespace wideprof::fleet {
namespace {

// Innermost first.
void ListNames(const Dictionary& dictionary, int32_t node, std::vector<absl::string_view>& names) {
  names.clear();
  for (; dictionary.nodes[node].caller != kNoNode; node = dictionary.nodes[node].caller) {
    for (const StoredLocation& at : dictionary.LocationsOf(dictionary.nodes[node].frame)) {
      names.emplace_back(dictionary.functions[at.function].name);
    }
  }
  const auto end = dictionary.EndOf(dictionary.nodes[node].frame);
  if (end != StackEnd::kComplete) names.emplace_back(IsBroken(end) ? "[broken]" : "[truncated]");
}

}  // namespace

void StackNames::AddTo(const Database& database) {
  duckdb_scalar_function function = WIDEPROF_DUCK(create_scalar_function)();
  WIDEPROF_DUCK(scalar_function_set_name)(function, "stack_names");
  WIDEPROF_DUCK(scalar_function_add_parameter)(function, LogicalType(ColumnType::kBigInt).get());
  WIDEPROF_DUCK(scalar_function_add_parameter)(function, LogicalType(ColumnType::kInt).get());
  WIDEPROF_DUCK(scalar_function_set_return_type)(function, LogicalType(ColumnType::kTexts).get());
  WIDEPROF_DUCK(scalar_function_set_extra_info)(function, this, nullptr);
  WIDEPROF_DUCK(scalar_function_set_function)(
      function, [](duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) {
        auto* self = static_cast<StackNames*>(WIDEPROF_DUCK(scalar_function_get_extra_info)(info));
        const absl::Status status = self->Fill(Chunk(input), output);
        if (!status.ok())
          WIDEPROF_DUCK(scalar_function_set_error)(info, std::string(status.message()).c_str());
      });
  WIDEPROF_DUCK(register_scalar_function)(database.Connect().get(), function);
  WIDEPROF_DUCK(destroy_scalar_function)(&function);
}

absl::Status StackNames::Fill(const Chunk& input, duckdb_vector output) {
  std::shared_ptr<const Dictionary> dictionary;
  int64_t shard_id = -1;
  std::vector<absl::string_view> names;
  for (size_t row = 0; row < input.size(); ++row) {
    if (input.IsNull(0, row) || input.IsNull(1, row)) {
      SetNull(output, row);
      continue;
    }
    if (dictionary == nullptr || input.BigInt(0, row) != shard_id) {
      const auto shard = snapshot_.shards().find(shard_id = input.BigInt(0, row));
      if (shard == snapshot_.shards().end())
        return absl::NotFoundError("stack_names: no such shard");
      ASSIGN_OR_RETURN(dictionary, dictionaries_.Get(snapshot_, shard->second, true));
    }
    const size_t node = input.Int(1, row);
    if (node >= dictionary->nodes.size()) return absl::NotFoundError("stack_names: no such node");
    ListNames(*dictionary, node, names);
    const size_t last = AddList(output, row, names.size()) + names.size() - 1;
    duckdb_vector texts = WIDEPROF_DUCK(list_vector_get_child)(output);
    for (size_t i = 0; i < names.size(); ++i) SetText(texts, last - i, names[i]);
  }
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
