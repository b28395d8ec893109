// What code a process has where.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "userspace/tracker/mapped_file.h"

namespace wideprof {

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  std::shared_ptr<MappedFile> file;
  int64_t since_ns = 0;   // 0 if it was there before we looked
  uint32_t replaced = 0;  // how many others have lain at these addresses, one after another

  uint64_t OffsetOf(uint64_t address) const { return address - start + file_offset; }
};

// Executable mappings, in order and without overlap. The kernel reports no munmap, so one stays
// until another lands on it. Copies share their list until either changes.
class AddressSpace {
 public:
  const Mapping* Find(uint64_t address) const;
  // Cuts away whatever `mapping` overlaps.
  void Insert(Mapping mapping);
  // Whether `mapping` says nothing new.
  bool Has(const Mapping& mapping) const;

  absl::Span<const Mapping> mappings() const {
    return list_ ? absl::Span<const Mapping>(*list_) : absl::Span<const Mapping>();
  }
  // True for a copy, until either changes.
  bool IsCopyOf(const AddressSpace& other) const { return list_ == other.list_; }

 private:
  std::shared_ptr<std::vector<Mapping>> list_;
};

// One program that a process runs. An exec, like a reuse of the pid, starts another.
struct Process {
  uint32_t pid = 0;
  AddressSpace space;
  int64_t seen_ns = 0;

  // Whether `space` has every mapping. If not, procfs is read when an address is missing.
  bool is_whole = false;
  bool is_being_read = false;
  int64_t read_ns = 0;
  int64_t superseded_ns = 0;  // when its pid came to mean another Process; 0 until then
  // For the fork of a process that was not whole: where the rest of its mappings can be had.
  std::shared_ptr<Process> origin;
  int64_t forked_ns = 0;
  std::array<uint32_t, 2> ancestors{};  // parent and grandparent; 0 if unknown

  // What the kernel's walk has been told.
  struct Published {
    AddressSpace space;
    int64_t as_of_ns = 0;
  } published;
};

}  // namespace wideprof
