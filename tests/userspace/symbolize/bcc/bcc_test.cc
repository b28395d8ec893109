// Holds our names against BCC's resolver, on random addresses in the code of this very process.
#include <bcc/bcc_elf.h>
#include <bcc/bcc_syms.h>
#include <elf.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "absl/strings/match.h"
#include "userspace/base/text.h"
#include "userspace/elf/content_hash.h"
#include "userspace/elf/elf_file.h"
#include "userspace/symbolize/demangle.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof {
namespace {

constexpr int kAddresses = 3000;

// Returns the frames' addresses.
std::vector<uint64_t> AddRandomFrames(absl::string_view name, Profile& profile) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> addresses;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line) && addresses.empty();) {
    uint64_t start = 0, end = 0, offset = 0;
    char dash = 0;
    std::string access, device, inode, path;
    std::istringstream(line) >> std::hex >> start >> dash >> end >> access >> offset >> device >>
        inode >> path;
    if (access != "r-xp" || !absl::StartsWith(BaseName(path), name)) continue;
    const Fd file = *OpenFile(path, O_RDONLY);
    profile.binaries.push_back({Binary::Kind::kFile, path, ElfFile::Open(file.get())->BuildId(),
                                *HashFile(file.get()), std::filesystem::file_size(path)});
    for (int i = 0; i < kAddresses; ++i) {
      addresses.push_back(start + random() % (end - start));
      profile.frames.push_back({0, addresses.back() - start + offset});
    }
  }
  return addresses;
}

// BCC picks any of a function's aliases, so this lists all that it knows at each address.
using Aliases = std::multimap<uint64_t, std::string>;
int AddAlias(const char* name, uint64_t address, uint64_t /*size*/, void* aliases) {
  const absl::string_view whole = name;
  static_cast<Aliases*>(aliases)->emplace(address, Demangle(whole.substr(0, whole.find('@'))));
  return 0;
}

class AgainstBcc : public testing::TestWithParam<const char*> {};

TEST_P(AgainstBcc, NamesTheSameFunctions) {
  Profile profile;
  const std::vector<uint64_t> addresses = AddRandomFrames(GetParam(), profile);
  ASSERT_EQ(addresses.size(), kAddresses);
  ASSERT_EQ(Symbolize({}, **JobRunner::Start(), profile)->at(0).lookup, Lookup::kFound);

  bcc_symbol_option options = {.use_debug_file = 1,
                               .check_debug_file_crc = 1,
                               .use_symbol_type = 1 << STT_FUNC | 1 << STT_GNU_IFUNC};
  const std::string& path = profile.binaries[0].path;
  Aliases aliases;
  bcc_elf_foreach_sym(path.c_str(), AddAlias, &options, &aliases);
  const ElfFile file = *ElfFile::Open(OpenFile(path, O_RDONLY)->get());
  void* resolver = bcc_symcache_new(getpid(), &options);
  int named = 0, demangled_alike = 0, only_ours = 0;
  for (int i = 0; i < kAddresses; ++i) {
    const Frame& frame = profile.frames[i];
    const std::string ours = frame.locations.empty() ? "" : frame.locations.back().function.str();
    bcc_symbol theirs{};
    if (bcc_symcache_resolve(resolver, addresses[i], &theirs) != 0) {
      // BCC knows neither PLT stubs nor symbols with no size.
      only_ours += !ours.empty() && !absl::EndsWith(ours, "@plt");
      continue;
    }
    ++named;
    const auto [first, last] =
        aliases.equal_range(*file.AddressOfOffset(frame.offset) - theirs.offset);
    EXPECT_TRUE(std::any_of(first, last, [&](const auto& alias) { return alias.second == ours; }))
        << "ours: " << ours << ", BCC's: " << theirs.demangle_name;
    demangled_alike += absl::StrContains(theirs.demangle_name, ours);  // it has return types too
    bcc_symbol_free_demangle_name(&theirs);
  }
  bcc_free_symcache(resolver, getpid());
  EXPECT_GT(named, kAddresses / 10);
  EXPECT_GT(demangled_alike, named * 3 / 4);
  EXPECT_LT(only_ours, kAddresses / 100);
  std::printf("%s: BCC named %d, %d spelled alike; only we named %d\n", GetParam(), named,
              demangled_alike, only_ours);
}

INSTANTIATE_TEST_SUITE_P(Binaries, AgainstBcc,
                         testing::Values("bcc_tests", "libc.so", "libstdc++.so", "libbcc.so"));

}  // namespace
}  // namespace wideprof
