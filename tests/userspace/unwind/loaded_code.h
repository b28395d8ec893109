// The tables of this very process's binaries, built on demand, for tests of the unwinder.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <string>

#include "userspace/base/file.h"
#include "userspace/tracker/proc_maps.h"
#include "userspace/unwind/chunk_builder.h"
#include "userspace/unwind/table_store.h"

namespace wideprof {

// One binary's rules, through the same store and look-up that BPF uses.
class BinaryRules {
 public:
  explicit BinaryRules(ElfFile elf) : elf_(std::move(elf)), builder_(elf_), store_(*tables_) {}
  explicit BinaryRules(const std::string& path)
      : BinaryRules(ElfFile::Open(OpenFile(path, O_RDONLY).value().get()).value()) {}

  const ElfFile& elf() const { return elf_; }

  wp_rule At(uint32_t offset) {
    wp_rule rule{};
    if (store_.FindRule(WP_BINARY_FIRST_FILE, offset, rule)) return rule;
    const uint32_t chunk = offset >> WP_CHUNK_BITS;
    store_.PutChunk(WP_BINARY_FIRST_FILE, chunk, builder_.Build(chunk), 0);
    store_.FindRule(WP_BINARY_FIRST_FILE, offset, rule);
    return rule;
  }

 private:
  ElfFile elf_;
  ChunkBuilder builder_;
  std::unique_ptr<wp_tables> tables_ = std::make_unique<wp_tables>();
  TableStore store_;
};

// The executable mappings of files, by path.
inline std::map<std::string, MappedRange> LoadedCode() {
  std::map<std::string, MappedRange> code;
  ReadProcMaps(getpid(), [&](const MappedRange& range, bool executable, absl::string_view path) {
    if (executable && range.key.inode != 0) code[std::string(path)] = range;
  });
  return code;
}

inline std::string PathOfLibrary(const std::string& name) {
  for (const auto& [path, range] : LoadedCode()) {
    if (path.find(name) != std::string::npos) return path;
  }
  return "";
}

}  // namespace wideprof
