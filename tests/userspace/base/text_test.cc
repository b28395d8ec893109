#include "userspace/base/text.h"

#include <gtest/gtest.h>

namespace wideprof {
namespace {

TEST(Text, PrintableShowsWhatWouldDriveATerminal) {
  EXPECT_EQ(Printable("a\x1b[2J\r\n\x7f"), R"(a\x1b[2J\x0d\x0a\x7f)");
  EXPECT_EQ(Printable("\xc2\x9b"), R"(\xc2\x9b)");  // the one-character form of ESC [
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(Printable("\xe2\x80\xae"), R"(\xe2\x80\xae)");  // right-to-left override
  EXPECT_EQ(Printable("größe 日本 🙂"), "größe 日本 🙂");
}

TEST(Text, ValidUtf8EscapesOnlyInvalidBytes) {
  EXPECT_EQ(ValidUtf8("é\n"), "é\n");
  EXPECT_EQ(ValidUtf8("\xe6\x97"), R"(\xe6\x97)");                  // cut short
  EXPECT_EQ(ValidUtf8("\xe0\x80\xaf"), R"(\xe0\x80\xaf)");          // overlong
  EXPECT_EQ(ValidUtf8("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // a surrogate
  EXPECT_EQ(ValidUtf8("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // past U+10FFFF
}

TEST(Text, ShortenCountsColumnsAndKeepsCharactersWhole) {
  EXPECT_EQ(Shorten("abcdef", 6), "abcdef");
  EXPECT_EQ(Shorten("abcdefg", 6), "abc...");
  EXPECT_EQ(Shorten("日本語日本語", 8), "日本...");
  EXPECT_EQ(Shorten("abcdefg", 2), "..");
}

}  // namespace
}  // namespace wideprof
