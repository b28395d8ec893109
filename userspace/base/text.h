// Names come from profiled programs and can hold any bytes. These keep them text.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace wideprof {

// For a terminal or one line of a file. Each byte of invalid UTF-8, of a control character or of a
// mark that reorders or breaks lines becomes "\xNN".
std::string Printable(absl::string_view text);

// For JSON and protobuf strings. Each byte of invalid UTF-8 becomes "\xNN"; the rest is unchanged.
std::string ValidUtf8(absl::string_view text);

// How many terminal columns printable text takes.
size_t ColumnsOf(absl::string_view printable);

// Cuts printable text to at most `columns`, between characters, and marks a cut with "...".
std::string Shorten(absl::string_view printable, size_t columns);

// What follows the last slash.
absl::string_view BaseName(absl::string_view path);

// "/a/./b/../c" becomes "/a/c", whatever files there are. Only a relative path keeps a leading
// "..".
std::string WithoutDotSteps(absl::string_view path);

}  // namespace wideprof
