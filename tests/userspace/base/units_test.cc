#include "userspace/base/units.h"

#include <gtest/gtest.h>

#include "userspace/base/clock.h"

namespace wideprof {
namespace {

TEST(ParseDurationNs, TakesUnitsOrABareNumber) {
  EXPECT_EQ(ParseDurationNs("1h30m", kSecondNs).value(), 5400 * kSecondNs);
  EXPECT_EQ(ParseDurationNs("250MS", kSecondNs).value(), 250 * kMillisecondNs);
  EXPECT_EQ(ParseDurationNs("1.5", kSecondNs).value(), 1500 * kMillisecondNs);
  EXPECT_EQ(ParseDurationNs("1000", kMillisecondNs).value(), kSecondNs);
  for (const char* text : {"", "0", "-1s", "ten", "5x", "nan", "inf", "1e30"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseDurationNs(text, kSecondNs).status())) << text;
  }
}

TEST(Format, KeepsThreeDigits) {
  EXPECT_EQ(FormatBytes(999), "999 B");
  EXPECT_EQ(FormatBytes(999'700), "1.00 MB");
  EXPECT_EQ(FormatDurationNs(41'340), "41.3 us");
  EXPECT_EQ(FormatDurationNs(7200e9), "7200 s");
  EXPECT_EQ(FormatCount(1'234'567), "1,234,567");
}

}  // namespace
}  // namespace wideprof
