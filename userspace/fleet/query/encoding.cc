#include "userspace/fleet/query/encoding.h"

#include <algorithm>
#include <bit>

#include "userspace/base/byte_reader.h"
#include "userspace/base/byte_writer.h"

namespace wideprof::fleet {
namespace {

template <typename T, typename Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

auto Fields(Is<Amount> auto& it) { return std::tie(it.samples, it.value); }
auto Fields(Is<Row> auto& it) { return std::tie(it.keys, it.time_unix_ns, it.self, it.total); }
auto Fields(Is<Rows> auto& it) { return std::tie(it.unit, it.all, it.distinct, it.rows); }
auto Fields(Is<CallTree::Function> auto& it) {
  return std::tie(it.name, it.binary, it.kind, it.end);
}
auto Fields(Is<CallTree::Node> auto& it) { return std::tie(it.caller, it.function, it.self); }
auto Fields(Is<CallTree> auto& it) { return std::tie(it.unit, it.functions, it.nodes); }
auto Fields(Is<SqlResult::Column> auto& it) { return std::tie(it.name, it.type); }
auto Fields(Is<SqlResult> auto& it) { return std::tie(it.columns, it.rows, it.is_cut); }

template <typename T>
void Put(const T& value, std::string& bytes) {
  if constexpr (std::same_as<T, std::string>) {
    AppendText(bytes, value);
  } else if constexpr (std::same_as<T, double>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_scalar_v<T>) {
    AppendSigned(bytes, static_cast<int64_t>(value));
  } else if constexpr (requires { value.has_value(); }) {
    Put(value.has_value(), bytes);
    if (value) Put(*value, bytes);
  } else if constexpr (requires { value.size(); }) {
    AppendUnsigned(bytes, value.size());
    for (const auto& item : value) Put(item, bytes);
  } else {
    std::apply([&](const auto&... field) { (Put(field, bytes), ...); }, Fields(value));
  }
}

template <typename T>
void Get(ByteReader& bytes, T& value) {
  if constexpr (std::same_as<T, std::string>) {
    value = std::string(bytes.ReadText());
  } else if constexpr (std::same_as<T, double>) {
    value = bytes.Read<double>();
  } else if constexpr (std::is_scalar_v<T>) {
    value = static_cast<T>(bytes.ReadSigned());
  } else if constexpr (requires { value.has_value(); }) {
    if (bytes.ReadSigned() != 0) Get(bytes, value.emplace());
  } else if constexpr (requires { value.size(); }) {
    for (uint64_t left = bytes.ReadUnsigned(); left > 0 && bytes.ok(); --left)
      Get(bytes, value.emplace_back());
  } else {
    std::apply([&](auto&... field) { (Get(bytes, field), ...); }, Fields(value));
  }
}

std::string PutAll(const auto& value) {
  std::string bytes;
  Put(value, bytes);
  return bytes;
}

bool GetAll(absl::string_view bytes, auto& value) {
  ByteReader reader(bytes);
  Get(reader, value = {});
  return reader.ok() && reader.empty();
}

}  // namespace

std::string Encode(const Rows& rows) { return PutAll(rows); }
std::string Encode(const CallTree& tree) { return PutAll(tree); }
std::string Encode(const SqlResult& result) { return PutAll(result); }

bool Decode(absl::string_view bytes, Rows& rows) { return GetAll(bytes, rows); }

bool Decode(absl::string_view bytes, CallTree& tree) {
  int32_t id = 0;
  return GetAll(bytes, tree) && std::ranges::all_of(tree.nodes, [&](const CallTree::Node& node) {
           return node.caller >= kNoNode && node.caller < id++ &&
                  static_cast<size_t>(node.function) < tree.functions.size();
         });
}

bool Decode(absl::string_view bytes, SqlResult& result) {
  return GetAll(bytes, result) && std::ranges::all_of(result.rows, [&](const auto& row) {
           return row.size() == result.columns.size();
         });
}

}  // namespace wideprof::fleet
