#include "exporters/encoding/gzip.h"

#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/units.h"

namespace wideprof {

bool IsGzip(absl::string_view bytes) { return absl::StartsWith(bytes, "\x1f\x8b"); }

std::string Gzip(absl::string_view content) {
  // Past this size, the time that a smaller file takes would be noticed.
  const int level = content.size() < (1 << 20) ? 6 : 1;
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> deflater(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!deflater) throw std::bad_alloc();
  // Most of this room is never touched, and so costs nothing.
  const size_t room = libdeflate_gzip_compress_bound(deflater.get(), content.size());
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  return {packed.get(), libdeflate_gzip_compress(deflater.get(), content.data(), content.size(),
                                                 packed.get(), room)};
}

absl::StatusOr<std::string> Gunzip(absl::string_view bytes, size_t max_bytes) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  // The last member's size, unless the file is cut short or lies.
  uint32_t hint = 0;
  if (bytes.size() >= sizeof hint) std::memcpy(&hint, bytes.end() - sizeof hint, sizeof hint);
  std::string content(hint <= max_bytes ? hint : 0, '\0');
  size_t filled = 0;
  while (!bytes.empty()) {
    size_t read = 0;
    size_t written = 0;
    const libdeflate_result result =
        libdeflate_gzip_decompress_ex(inflater.get(), bytes.data(), bytes.size(), &content[filled],
                                      content.size() - filled, &read, &written);
    if (result == LIBDEFLATE_SUCCESS) {
      bytes.remove_prefix(read);
      filled += written;
    } else if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
      return absl::DataLossError("is a gzip file that is corrupt or cut short");
    } else if (content.size() < max_bytes) {
      content.resize(std::min(max_bytes, 4 * std::max(content.size(), bytes.size())));
    } else {
      return absl::OutOfRangeError(absl::StrCat("unpacks to more than ", FormatBytes(max_bytes),
                                                ", the limit for a gzip file of its size"));
    }
  }
  content.resize(filled);
  return content;
}

}  // namespace wideprof
