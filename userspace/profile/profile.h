// The one in-memory model of a profile. The sampler produces its parts, every format is written
// from it, and every analysis reads it. Its tables refer to each other by index.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "userspace/profile/code_segment.h"
#include "userspace/profile/shared_text.h"

namespace wideprof {

using BinaryId = uint32_t;  // index in Profile::binaries
using FrameId = uint32_t;   // index in Profile::frames
using ThreadId = uint32_t;  // index in Profile::threads; not the kernel's thread id
using StackId = uint32_t;   // index in Profile::stack_nodes, of the stack's leaf
using EventId = uint8_t;    // index in Profile::events

inline constexpr StackId kEmptyStack = UINT32_MAX;
inline constexpr size_t kMaxEvents = 256;

struct Host {
  std::string name;
  std::string kernel;           // release and version, as uname -rv prints them
  std::string kernel_build_id;  // lower-case hex
  std::string architecture;     // "x86_64" or "aarch64"
  std::string platform;         // the CPU's model
  uint32_t cpus = 0;            // online at the start
  std::map<std::string, std::string> labels;
  bool operator==(const Host&) const = default;
};

// Something that is sampled. On a machine with several kinds of core, a counter is one Event per
// kind, with the same name.
struct Event {
  std::string name;           // "cpu", "cycles", ...
  std::string unit;           // of its samples' weights: "nanoseconds", "count" or "bytes"
  std::string core_type;      // the PMU's name where there are several, else empty
  uint32_t frequency_hz = 0;  // as requested; the weights are what counts
  // False where another tool's file gave only the weights, so that Sample::count is an estimate.
  bool has_sample_counts = true;
  bool operator==(const Event&) const = default;
};

// The name of the event of a file that does not say what it sampled, as a folded one.
inline constexpr char kEventOfUnknownKind[] = "samples";

// What a dump says before its first sample.
struct ProfileHeader {
  Host host;
  int64_t start_unix_ns = 0;
  std::string target;  // in words: "the whole machine", "pid 42 and its descendants"
  std::vector<Event> events;
  bool operator==(const ProfileHeader&) const = default;
};

// Code that frames point into.
struct Binary {
  enum class Kind : uint8_t {
    kFile = 0,    // offsets are file offsets, named later from a file with this content
    kKernel = 1,  // the kernel, a module or BPF programs; offsets count from the function's start
    kVdso = 2,    // offsets are in the vDSO's image
    kAnonymous = 3,  // executable memory with no file; offsets count from the mapping's start
    kRuntime = 4,    // an interpreter's or a JIT's functions
  };
  Kind kind = Kind::kFile;
  std::string path;      // as the process saw it, or "[kernel]", "[MODULE]", "[vdso]", "[anon]"
  std::string build_id;  // lower-case hex; empty if it has none
  std::string sha256;    // lower-case hex; empty if the file could not be read
  uint64_t size = 0;
  // With this, a debug file alone can name the offsets. Empty if the file could not be read.
  std::vector<CodeSegment> code;
  bool operator==(const Binary&) const = default;
};

struct SourceLocation {
  SharedText function;
  SharedText file;    // empty if unknown
  uint32_t line = 0;  // 0 if unknown
  bool operator==(const SourceLocation&) const = default;
};

struct Frame {
  BinaryId binary = 0;
  // Within the instruction that was running. For a caller that is its call, one byte before the
  // return address, so every frame is looked up as it stands.
  uint64_t offset = 0;
  // The function and the calls inlined into it, innermost first; empty while unnamed. The host
  // names every kind of frame but kFile.
  absl::InlinedVector<SourceLocation, 1> locations;
  // Where an unnamed frame's function starts, if the symbolizer could tell. Not kept in dumps.
  std::optional<uint64_t> function_offset;
  bool operator==(const Frame&) const = default;
};

struct Owner {
  uint32_t uid = 0;
  uint32_t gid = 0;
  bool operator==(const Owner&) const = default;
};

// A thread as it was for some samples. A change of name, owner or cgroup makes a new one.
struct Thread {
  uint32_t pid = 0;  // both ids are as seen from the recorder's pid namespace
  uint32_t tid = 0;
  std::string process_name;
  std::string thread_name;
  // Absent unless the real, effective and saved ids agree, and the task is dumpable, has no
  // capabilities and is not in an exec.
  std::optional<Owner> owner;
  uint32_t pid_namespace = 0;  // its inode number; 0 if unknown
  std::string cgroup;          // path from the hierarchy's root; empty if unknown
  std::string container;       // the id in the cgroup's path, if there is one
  // Those that hold its pid namespace, one and two levels below the machine's; 0 if there is none.
  std::array<uint32_t, 2> outer_pid_namespaces{};
  bool operator==(const Thread&) const = default;
};

// Why a stack ends where it does. Every value after kTruncated is a way to be broken.
enum class StackEnd : uint8_t {
  kComplete = 0,
  kTruncated = 1,
  kNoUnwindInfo = 2,
  kUnsupportedRule = 3,
  kUnreadableStack = 4,
  kUnmappedAddress = 5,
  kUnreadableBinary = 6,
  kStackCopyTooShort = 7,
  kMappingsChanged = 8,
  kOverloaded = 9,
  kUnsupportedProcess = 10,
  kUserMemoryOff = 11,
};
inline constexpr int kStackEndCount = 12;

inline bool IsBroken(StackEnd end) { return end > StackEnd::kTruncated; }
// "complete", "no_unwind_info", ...: for JSON and the docs.
absl::string_view StackEndName(StackEnd end);
// The same in words, for people.
absl::string_view StackEndDescription(StackEnd end);

// Stacks share their outer parts, as a forest. Equal stacks need not be the same node.
struct StackNode {
  StackId caller = kEmptyStack;  // always an earlier node
  FrameId frame = 0;
};

struct Sample {
  int64_t time_us = 0;  // since ProfileHeader::start_unix_ns, on a clock that does not step
  uint64_t weight = 0;  // how much of the event, in its unit, this sample stands for
  ThreadId thread = 0;
  StackId stack = kEmptyStack;
  uint16_t cpu = 0;
  EventId event = 0;
  StackEnd end = StackEnd::kComplete;
  // How many samples were taken, where this one is the sum of several. `weight` is then theirs
  // together.
  uint32_t count = 1;
};
static_assert(sizeof(Sample) == 32);

// The firings of one event that left no sample.
struct Unsampled {
  uint64_t idle = 0;
  uint64_t filtered = 0;                 // outside the target
  std::map<std::string, uint64_t> lost;  // by reason, such as "buffer_full"
  bool operator==(const Unsampled&) const = default;
};

// What a counter counted on the whole host.
struct CounterTotal {
  std::string name;
  std::string core_type;
  uint64_t value = 0;  // as counted, not scaled
  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;  // below enabled_ns when multiplexed; 0 means unavailable
  bool operator==(const CounterTotal&) const = default;
};

// What one cgroup's own tasks used.
struct CgroupUsage {
  std::string cgroup;
  uint64_t cpu_ns = 0;
  std::vector<CounterTotal> counters;
  bool operator==(const CgroupUsage&) const = default;
};

// What the recording itself cost.
struct Cost {
  uint64_t bpf_ns = 0;
  uint64_t process_ns = 0;            // user and system time of the recorder and its workers
  uint64_t stacks_finished_late = 0;  // in user space, from a copy of the stack
  bool operator==(const Cost&) const = default;
};

// Running totals, from the start of the recording up to `duration_ns`.
struct Totals {
  int64_t duration_ns = 0;
  std::vector<Unsampled> unsampled;  // one for each event
  std::vector<CounterTotal> counters;
  Cost cost;
  std::vector<std::string> notices;  // what did not work on the host, and the cure
  std::vector<CgroupUsage> cgroups;  // only where the daemon counts them
  bool operator==(const Totals&) const = default;
};

// A system variable at one moment, such as "load1".
struct Gauge {
  int64_t time_us = 0;
  std::string name;
  double value = 0;
  bool operator==(const Gauge&) const = default;
};

struct Profile {
  ProfileHeader header;
  Totals totals;
  std::vector<Gauge> gauges;
  std::vector<Binary> binaries;
  std::vector<Frame> frames;
  std::vector<Thread> threads;
  std::vector<StackNode> stack_nodes;
  std::vector<Sample> samples;  // nearly in order of time
};

}  // namespace wideprof
