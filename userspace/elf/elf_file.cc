#include "userspace/elf/elf_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

// The kernel runs no program whose headers take more than 64 KiB.
constexpr size_t kMaxSegments = 2048;
constexpr size_t kMaxNoteBytes = 64 << 10;
constexpr size_t kMaxBuildIdBytes = 64;

absl::Status Corrupt(absl::string_view cause) {
  return absl::DataLossError(absl::StrCat("corrupt ELF file: ", cause));
}

absl::Status CheckIdentity(absl::string_view start) {
  if (!absl::StartsWith(start, ELFMAG)) return absl::UnimplementedError("not an ELF file");
  if (start.size() > EI_DATA && start[EI_DATA] == ELFDATA2MSB) {
    return absl::UnimplementedError("a big-endian ELF file");
  }
  elf_version(EV_CURRENT);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ElfFile> ElfFile::Open(int fd) {
  char start[EI_NIDENT];
  const ssize_t got = TEMP_FAILURE_RETRY(pread(fd, start, sizeof start, 0));
  if (got < 0) return ErrnoError("can't read the file");
  RETURN_IF_ERROR(CheckIdentity(absl::string_view(start, got)));
  ElfFile file;
  RETURN_IF_ERROR(file.ReadHeaders(elf_begin(fd, ELF_C_READ_MMAP, nullptr)));
  return file;
}

absl::StatusOr<ElfFile> ElfFile::FromMemory(absl::string_view image) {
  RETURN_IF_ERROR(CheckIdentity(image));
  ElfFile file;
  file.image_.assign(image.begin(), image.end());
  RETURN_IF_ERROR(file.ReadHeaders(elf_memory(file.image_.data(), file.image_.size())));
  return file;
}

absl::Status ElfFile::ReadHeaders(Elf* elf) {
  elf_.reset(elf);
  size_t size = 0;
  const char* data = elf_rawfile(elf, &size);
  if (data == nullptr || gelf_getehdr(elf, &header_) == nullptr) return Corrupt("bad header");
  bytes_ = {data, size};
  size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0 || count > kMaxSegments || count < header_.e_phnum) {
    return Corrupt("bad program headers");
  }
  for (size_t i = 0; i < count; ++i) {
    GElf_Phdr header;
    if (gelf_getphdr(elf, i, &header) == nullptr) return Corrupt("bad program headers");
    const Section range = Clip(header.p_vaddr, header.p_offset, header.p_filesz);
    segments_.push_back(
        {header.p_type, header.p_flags, range.address, range.offset, range.size, header.p_memsz});
  }
  return absl::OkStatus();
}

Section ElfFile::Clip(uint64_t address, uint64_t offset, uint64_t size) const {
  offset = std::min<uint64_t>(offset, bytes_.size());
  return {address, offset, std::min<uint64_t>(size, bytes_.size() - offset)};
}

std::string ElfFile::BuildId() const {
  for (const Segment& segment : segments_) {
    if (segment.type != PT_NOTE) continue;
    std::string id = BuildIdInNotes(bytes_.substr(segment.offset, segment.file_size));
    if (!id.empty()) return id;
  }
  const std::string id = BuildIdInNotes(BytesOfSection(".note.gnu.build-id"));
  return id.empty() ? BuildIdInNotes(BytesOfSection(".notes")) : id;  // the kernel's
}

std::vector<CodeSegment> ElfFile::Code() const {
  std::vector<CodeSegment> code;
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0 && code.size() < kMaxCodeSegments) {
      code.push_back({segment.offset, segment.address, segment.memory_size});
    }
  }
  return code;
}

absl::string_view ElfFile::BytesOfSection(absl::string_view name) const {
  const Section section = FindSection(name).value_or(Section());
  return bytes_.substr(section.offset, section.size);
}

std::optional<Section> ElfFile::FindSection(absl::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf(), &names) != 0) return std::nullopt;
  const std::string wanted(name);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) break;
    const char* found = elf_strptr(elf(), names, header.sh_name);
    if (found == nullptr || std::strcmp(found, wanted.c_str()) != 0) continue;
    Section clipped =
        Clip(header.sh_addr, header.sh_offset, header.sh_type == SHT_NOBITS ? 0 : header.sh_size);
    clipped.is_compressed = (header.sh_flags & SHF_COMPRESSED) != 0;
    return clipped;
  }
  return std::nullopt;
}

std::optional<uint64_t> ElfFile::AddressOfOffset(uint64_t offset) const {
  std::optional<uint64_t> address;
  for (const Segment& segment : segments_) {
    if (segment.type != PT_LOAD || offset - segment.offset >= segment.file_size) continue;
    address = segment.address + (offset - segment.offset);
    if ((segment.flags & PF_X) != 0) break;  // of two that hold the byte, code runs in this one
  }
  return address;
}

std::optional<uint64_t> ElfFile::OffsetOfAddress(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && address - segment.address < segment.file_size) {
      return segment.offset + (address - segment.address);
    }
  }
  return std::nullopt;
}

std::string BuildIdInNotes(absl::string_view notes) {
  const auto padded = [](uint64_t size) { return (size + 3) & ~uint64_t{3}; };
  notes = notes.substr(0, kMaxNoteBytes);
  for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size();) {
    Elf64_Nhdr note;
    std::memcpy(&note, notes.data() + at, sizeof note);
    const uint64_t name = at + sizeof note;
    const uint64_t value = name + padded(note.n_namesz);
    if (value + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= kMaxBuildIdBytes &&
        notes.substr(name, note.n_namesz) == absl::string_view(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU)) {
      return absl::BytesToHexString(notes.substr(value, note.n_descsz));
    }
    at = value + padded(note.n_descsz);
  }
  return "";
}

}  // namespace wideprof
