#include "userspace/dwarf/sections.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/byte_reader.h"
#include "userspace/base/parallel.h"

namespace wideprof::dwarf {
namespace {

constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD, which glibc 2.36 lacks

struct PackedSection {
  absl::string_view bytes;
  uint32_t method = 0;  // 0 if it is not compressed
  uint64_t size = 0;
};

PackedSection FindPacked(const ElfFile& file, absl::string_view name) {
  if (const auto section = file.FindSection(absl::StrCat(".debug_", name))) {
    ByteReader bytes(file.bytes().substr(section->offset, section->size));
    if (!section->is_compressed) return {bytes.rest(), 0, bytes.size()};
    const size_t word = file.is_64_bit() ? 8 : 4;
    const uint32_t method = bytes.ReadSized(word);
    const uint64_t size = bytes.ReadSized(word);
    bytes.Skip(word);
    return {bytes.rest(), method, size};
  }
  // The older GNU way, which Go used until 1.19.
  ByteReader bytes(file.BytesOfSection(absl::StrCat(".zdebug_", name)));
  if (bytes.Take(4).rest() != "ZLIB") return {};
  const uint64_t size = __builtin_bswap64(bytes.Read<uint64_t>());
  return {bytes.rest(), ELFCOMPRESS_ZLIB, size};
}

// Page faults would cost as much as the unpacking.
char* Allocate(uint64_t size) {
  constexpr size_t kHugePage = 2 << 20;
  void* memory = nullptr;
  if (size < kHugePage) return static_cast<char*>(std::malloc(size + 1));
  if (posix_memalign(&memory, kHugePage, size) == 0) madvise(memory, size, MADV_HUGEPAGE);
  return static_cast<char*>(memory);
}

bool Unpack(const PackedSection& section, char* into) {
  const absl::string_view packed = section.bytes;
  if (section.method == kZstd) {
    return ZSTD_decompress(into, section.size, packed.data(), packed.size()) == section.size;
  }
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> zlib(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return section.method == ELFCOMPRESS_ZLIB && zlib != nullptr &&
         libdeflate_zlib_decompress(zlib.get(), packed.data(), packed.size(), into, section.size,
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

SupplementLink ReadDebugSup(const ElfFile& file, bool of_supplement) {
  ByteReader sup(file.BytesOfSection(".debug_sup"));
  sup.Skip(2);
  if ((sup.Read<uint8_t>() != 0) != of_supplement) return {};
  const absl::string_view path = sup.ReadTerminated();
  return {std::string(path), absl::BytesToHexString(sup.ReadText())};
}

}  // namespace

DebugFile::DebugFile(const ElfFile& file, bool is_split) {
  // The largest first.
  const std::pair<absl::string_view, absl::string_view*> wanted[] = {
      {"info", &sections_.info},         {"str", &sections_.str},
      {"line", &sections_.line},         {"rnglists", &sections_.rnglists},
      {"ranges", &sections_.ranges},     {"abbrev", &sections_.abbrev},
      {"line_str", &sections_.line_str}, {"str_offsets", &sections_.str_offsets},
      {"addr", &sections_.addr},         {"cu_index", &sections_.cu_index},
  };
  std::vector<std::pair<PackedSection, absl::string_view*>> packed;
  for (const auto& [name, into] : wanted) {
    const PackedSection section =
        FindPacked(file, absl::StrCat(name, is_split && name != "cu_index" ? ".dwo" : ""));
    if (section.method == 0) {
      *into = section.bytes;
    } else if (char* memory = Allocate(section.size)) {
      packed.emplace_back(section, into);
      unpacked_.emplace_back(memory, std::free);
    }
  }
  ParallelFor(packed.size(), [&](size_t i, size_t) {
    const auto& [section, into] = packed[i];
    if (Unpack(section, unpacked_[i].get())) *into = {unpacked_[i].get(), section.size};
  });
}

uint64_t DebugSectionBytes(const ElfFile& file, absl::string_view name) {
  return FindPacked(file, name).size;
}

SupplementLink ReadSupplementLink(const ElfFile& file) {
  ByteReader link(file.BytesOfSection(".gnu_debugaltlink"));
  if (link.empty()) return ReadDebugSup(file, /*of_supplement=*/false);
  const absl::string_view path = link.ReadTerminated();
  return {std::string(path), absl::BytesToHexString(link.rest())};
}

std::string SupplementIdOf(const ElfFile& file) {
  std::string id = ReadDebugSup(file, /*of_supplement=*/true).build_id;
  return id.empty() ? file.BuildId() : id;
}

}  // namespace wideprof::dwarf
