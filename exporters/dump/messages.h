// The small messages of dump.proto. Each lists its fields once, in `Fields`, and that list drives
// both Encode and Decode.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "userspace/profile/profile.h"

namespace wideprof::dump {

// Thrown while a chunk is decoded, as protozero's own errors are, and caught by the reader.
struct Malformed {
  const char* cause;
};

inline void Require(bool holds, const char* cause) {
  if (!holds) throw Malformed{cause};
}

// Fields whose form in the file differs from that in memory.
struct Hex {
  std::string& text;
};
struct Zigzag {
  int64_t& value;
};
struct Negated {
  bool& value;
};

struct BinaryEntry {
  BinaryId id = 0;
  Binary binary;
};

struct ThreadEntry {
  uint32_t pid = 0, tid = 0, process_name = 0, thread_name = 0;
  bool has_owner = false;
  uint32_t uid = 0, gid = 0, pid_namespace = 0, cgroup = 0, container = 0;
  std::array<uint32_t, 2> outer_pid_namespaces{};
};

// Each passes the message's fields to `visit`, in the order of their numbers, from 1.
void Fields(ProfileHeader& m, auto visit) { visit(m.host, m.start_unix_ns, m.target, m.events); }
void Fields(Host& m, auto visit) {
  visit(m.name, m.kernel, Hex{m.kernel_build_id}, m.architecture, m.platform, m.cpus, m.labels);
}
void Fields(Event& m, auto visit) {
  visit(m.name, m.unit, m.core_type, m.frequency_hz, Negated{m.has_sample_counts});
}
void Fields(BinaryEntry& m, auto visit) {
  Binary& b = m.binary;
  visit(m.id, b.kind, b.path, Hex{b.build_id}, Hex{b.sha256}, b.size, b.code);
}
void Fields(CodeSegment& m, auto visit) { visit(m.offset, m.address, m.size); }
void Fields(ThreadEntry& m, auto visit) {
  visit(m.pid, m.tid, m.process_name, m.thread_name, m.has_owner, m.uid, m.gid, m.pid_namespace,
        m.cgroup, m.container, m.outer_pid_namespaces[0], m.outer_pid_namespaces[1]);
}
void Fields(Gauge& m, auto visit) { visit(Zigzag{m.time_us}, m.name, m.value); }
void Fields(Totals& m, auto visit) {
  visit(m.duration_ns, m.unsampled, m.counters, m.cost.bpf_ns, m.cost.process_ns,
        m.cost.stacks_finished_late, m.notices, m.cgroups);
}
void Fields(CgroupUsage& m, auto visit) { visit(m.cgroup, m.cpu_ns, m.counters); }
void Fields(Unsampled& m, auto visit) { visit(m.idle, m.filtered, m.lost); }
void Fields(CounterTotal& m, auto visit) {
  visit(m.name, m.core_type, m.value, m.enabled_ns, m.running_ns);
}
template <typename Value>
void Fields(std::pair<std::string, Value>& m, auto visit) {
  visit(m.first, m.second);
}

template <typename T>
concept Varint = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept Repeated = std::is_same_v<T, std::vector<typename T::value_type>>;
template <typename T>
concept Map = requires { typename T::mapped_type; };

// Appends `value` to `out` as field `number`.
template <typename T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): Fields needs a message that it may change.
void Encode(protozero::pbf_writer& out, int number, T value) {
  if constexpr (Varint<T>) {
    if (value != T{}) out.add_uint64(number, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<T, Zigzag>) {
    out.add_sint64(number, value.value);
  } else if constexpr (std::is_same_v<T, Negated>) {
    Encode(out, number, !value.value);
  } else if constexpr (std::is_same_v<T, double>) {
    out.add_double(number, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.add_bytes(number, value);
  } else if constexpr (std::is_same_v<T, Hex>) {
    out.add_bytes(number, absl::HexStringToBytes(value.text));
  } else if constexpr (Repeated<T>) {
    for (auto& element : value) Encode(out, number, std::move(element));
  } else if constexpr (Map<T>) {
    for (auto& [key, mapped] : value) Encode(out, number, std::pair(key, mapped));
  } else {
    // Through a string, since protozero's nested writer would drop a message that is empty.
    std::string bytes;
    protozero::pbf_writer message(bytes);
    Fields(value, [&](auto&&... fields) {
      int next = 0;
      (Encode(message, ++next, fields), ...);
    });
    out.add_message(number, bytes);
  }
}

inline void RequireType(const protozero::pbf_reader& in, protozero::pbf_wire_type type) {
  Require(in.wire_type() == type, "a field has the wrong type");
}

inline protozero::data_view BytesOf(protozero::pbf_reader& in) {
  RequireType(in, protozero::pbf_wire_type::length_delimited);
  return in.get_view();
}

// Reads the field that `in` is at into `field`. Unknown fields within it are skipped.
template <typename Field>
void Decode(protozero::pbf_reader& in, Field&& field) {
  using T = std::remove_cvref_t<Field>;
  constexpr size_t kMaxListLength = 1024;
  if constexpr (Varint<T>) {
    RequireType(in, protozero::pbf_wire_type::varint);
    const uint64_t value = in.get_uint64();
    field = static_cast<T>(value);
    Require(static_cast<uint64_t>(field) == value, "a number is out of range");
  } else if constexpr (std::is_same_v<T, Zigzag>) {
    RequireType(in, protozero::pbf_wire_type::varint);
    field.value = in.get_sint64();
  } else if constexpr (std::is_same_v<T, Negated>) {
    Decode(in, field.value);
    field.value = !field.value;
  } else if constexpr (std::is_same_v<T, double>) {
    RequireType(in, protozero::pbf_wire_type::fixed64);
    field = in.get_double();
  } else if constexpr (std::is_same_v<T, std::string>) {
    field = BytesOf(in).to_string();
  } else if constexpr (std::is_same_v<T, Hex>) {
    field.text = absl::BytesToHexString(BytesOf(in).to_string());
  } else if constexpr (Repeated<T>) {
    Require(field.size() < kMaxListLength, "a list is too long");
    Decode(in, field.emplace_back());
  } else if constexpr (Map<T>) {
    Require(field.size() < kMaxListLength, "a list is too long");
    std::pair<std::string, typename T::mapped_type> entry;
    Decode(in, entry);
    field.insert(std::move(entry));
  } else {
    for (protozero::pbf_reader message(BytesOf(in)); message.next();) {
      Fields(field, [&](auto&&... fields) {
        uint32_t number = 0;
        const bool known = ((++number == message.tag() && (Decode(message, fields), true)) || ...);
        if (!known) message.skip();
      });
    }
  }
}

}  // namespace wideprof::dump
