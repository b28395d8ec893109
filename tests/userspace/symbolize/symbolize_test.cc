#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "userspace/symbolize/binary_cache.h"
#include "userspace/symbolize/demangle.h"

namespace wideprof {
namespace {

TEST(Demangle, ReadsCppAndBothRustManglings) {
  EXPECT_EQ(Demangle("_ZN4shop4Cart3addEi"), "shop::Cart::add(int)");
  EXPECT_EQ(Demangle("_Z5twiceIdET_S0_"), "twice<double>(double)");
  EXPECT_EQ(Demangle("_Znwm@plt"), "operator new(unsigned long)@plt");
  EXPECT_EQ(Demangle("_ZN4shop13Cart$LT$T$GT$3add17h0123456789abcdefE"), "shop::Cart<T>::add");
  EXPECT_EQ(Demangle("_ZN4shop3add17h0123456789abcdefE.llvm.123"), "shop::add");
  EXPECT_EQ(Demangle("_RNvNtCs1234_4shop4cart3add"), "shop::cart::add");
}

TEST(Demangle, LeavesOtherNamesAlone) {
  for (const char* name : {"main", "i", "f.cold", "_Z", "_Zjunk", "_R", "main.(*T).run", ""}) {
    EXPECT_EQ(Demangle(name), name);
  }
}

TEST(Demangle, ReadsLongSymbolsAndStopsExponentialOnes) {
  const std::string name(2000, 'x');
  EXPECT_EQ(Demangle(absl::StrCat("_Z2000", name, "v")), name + "()");
  // Each parameter is a pair of the one before it.
  std::string symbol = "_Z1f1PIiiE";
  for (const char previous : std::string("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    symbol += std::string("S_IS") + previous + "_S" + previous + "_E";
  }
  const std::string cut = Demangle(symbol);
  EXPECT_THAT(cut, testing::StartsWith("f(P<int, int>, P<P<int, int>, P<int, int> >"));
  EXPECT_EQ(cut.size(), kMaxFunctionNameBytes + 3);
}

TEST(BinaryCache, KeepsTheNewestWithinItsLimit) {
  std::string parent = testing::TempDir() + "cache-XXXXXX";
  ASSERT_NE(mkdtemp(parent.data()), nullptr);
  const std::string folder = parent + "/new/binaries";
  const BinaryCache cache(folder, /*limit_bytes=*/250);
  time_t now = 1000;
  const auto keep = [&](const std::string& hash, size_t size) {
    const Fd file = *cache.NewFile();
    EXPECT_TRUE(WriteAll(file.get(), std::string(size, 'x')).ok());
    const timespec times[] = {{now}, {++now}};
    futimens(file.get(), times);
    return cache.Keep(file, hash).ok();
  };
  for (const char digit : {'a', 'b', 'a', 'c'}) EXPECT_TRUE(keep(std::string(64, digit), 100));
  EXPECT_FALSE(keep(std::string(64, 'd'), 251));
  EXPECT_FALSE(keep("../escape", 1));
  EXPECT_THAT(ListFolder(folder),
              testing::UnorderedElementsAre(std::string(64, 'a'), std::string(64, 'c')));
  EXPECT_EQ(std::filesystem::status(folder).permissions(), std::filesystem::perms::owner_all);
  std::filesystem::remove_all(parent);
}

}  // namespace
}  // namespace wideprof
