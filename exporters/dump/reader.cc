#include "exporters/dump/reader.h"

#include <fcntl.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "exporters/dump/chunk_decoder.h"
#include "exporters/dump/file_bytes.h"
#include "exporters/dump/format.h"
#include "exporters/dump/messages.h"
#include "userspace/base/file.h"
#include "userspace/base/huge_pages.h"

namespace wideprof {
namespace {

// Ordinary recordings expand about 20 times, and those of deep recursion a few hundred.
constexpr uint64_t kBaseAllowanceBytes = 128 << 20;
constexpr uint64_t kAllowancePerFileByte = 512;

// Returns the format's version. `start` is at least the preamble, unless the file is shorter.
absl::StatusOr<uint32_t> CheckPreamble(absl::string_view start, absl::string_view name) {
  const auto failure = [&](auto... cause) {
    return absl::DataLossError(absl::StrCat(name, " ", cause...));
  };
  if (start.empty()) return failure("is empty");
  if (absl::StartsWith(start, "PERFILE2")) {
    return failure("is a perf.data file, not a wideprof dump: read it with perf report");
  }
  if (absl::StartsWith(start, "\x1f\x8b")) {
    return failure("is a gzip file, not a wideprof dump: if it holds one, unpack it first");
  }
  if (!absl::StartsWith(dump::kSignature, start.substr(0, dump::kSignature.size()))) {
    return failure("is not a wideprof dump");
  }
  if (start.size() < dump::kPreambleBytes) return failure("is cut short before its first chunk");
  uint32_t version = 0;
  std::memcpy(&version, start.data() + dump::kSignature.size(), sizeof version);
  if (version == 0) return failure("is corrupt: its format version is 0");
  if (version > dump::kFormatVersion) {
    return failure("has format version ", version, ", newer than the ", dump::kFormatVersion,
                   " that this wideprof reads: upgrade wideprof");
  }
  return version;
}

// Takes the next zstd frame off `rest`. Returns nothing if the file ends before the frame does.
absl::string_view TakeFrame(absl::string_view& rest) {
  // After a power loss, the part that was never written can read as zeros.
  if (rest.find_first_not_of('\0') == absl::string_view::npos) return {};
  const size_t size = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_srcSize_wrong) return {};
  dump::Require(!ZSTD_isError(size), "a chunk is not a zstd frame");
  const absl::string_view frame = rest.substr(0, size);
  rest.remove_prefix(size);
  return frame;
}

size_t ContentSizeOf(absl::string_view frame) {
  constexpr absl::string_view kMagic = "\x28\xb5\x2f\xfd";
  constexpr char kChecksumFlag = 4;
  dump::Require(absl::StartsWith(frame, kMagic) && (frame[kMagic.size()] & kChecksumFlag) != 0,
                "a chunk has no checksum");
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  dump::Require(size <= dump::kMaxChunkBytes, "a chunk is larger than 32 MiB, or has no size");
  return size;
}

// Growing the two large tables by copying would take longer than decoding them. A node takes at
// least one byte of content and a sample eight, and the room that is never touched costs nothing.
void ReserveTables(absl::string_view chunks, Profile& profile) {
  constexpr uint64_t kMaxGuessBytes = 128 << 20;
  const uint64_t limit = std::min<uint64_t>(kMaxGuessBytes, 16 * chunks.size());
  uint64_t content_bytes = 0;
  while (content_bytes < limit) {
    const size_t size = ZSTD_findFrameCompressedSize(chunks.data(), chunks.size());
    if (ZSTD_isError(size)) break;
    content_bytes += std::min<uint64_t>(limit, ZSTD_getFrameContentSize(chunks.data(), size));
    chunks.remove_prefix(size);
  }
  content_bytes = std::min(content_bytes, limit);
  ReserveInHugePages(profile.stack_nodes, content_bytes);
  ReserveInHugePages(profile.samples, content_bytes / 8);
}

}  // namespace

absl::StatusOr<Dump> ParseDump(absl::string_view bytes, absl::string_view name) {
  Dump dump = {.file_bytes = bytes.size()};
  ASSIGN_OR_RETURN(dump.format_version, CheckPreamble(bytes, name));
  absl::string_view rest = bytes.substr(dump::kPreambleBytes);
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd(ZSTD_createDCtx(), ZSTD_freeDCtx);
  dump::ChunkDecoder decoder(dump.profile);
  decoder.Allow(kBaseAllowanceBytes);
  std::string content;
  size_t chunk_at = dump::kPreambleBytes;
  const auto corrupt = [&](absl::string_view cause) {
    return absl::DataLossError(absl::StrCat(name, " is corrupt at byte ", chunk_at, ": ", cause));
  };
  try {
    ReserveTables(rest, dump.profile);
    for (; !rest.empty(); chunk_at = bytes.size() - rest.size()) {
      dump::Require(!dump.whole, "there is more after its last chunk");
      const absl::string_view frame = TakeFrame(rest);
      if (frame.empty()) break;
      const size_t size = ContentSizeOf(frame);
      decoder.Allow(kAllowancePerFileByte * frame.size());
      decoder.Charge(2 * size);
      content.resize(size);
      dump::Require(
          ZSTD_decompressDCtx(zstd.get(), content.data(), size, frame.data(), frame.size()) == size,
          "a chunk does not match its checksum");
      dump.whole = decoder.Add(content);
    }
  } catch (const dump::Malformed& malformed) {
    return corrupt(malformed.cause);
  } catch (const protozero::exception&) {
    return corrupt("a chunk is not a valid message");
  } catch (const std::bad_alloc&) {
    return absl::UnavailableError(absl::StrCat("there is not enough memory to read ", name));
  }
  if (chunk_at == dump::kPreambleBytes) {
    return absl::DataLossError(absl::StrCat(name, " is cut short before its first chunk ends"));
  }
  return dump;
}

absl::StatusOr<Dump> ReadDump(const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  // The preamble first, so that a huge or endless foreign file is refused at once.
  std::vector<char> bytes;
  RETURN_IF_ERROR(ReadUpTo(dump::kPreambleBytes, file.get(), path, bytes));
  RETURN_IF_ERROR(CheckPreamble({bytes.data(), bytes.size()}, path).status());
  RETURN_IF_ERROR(ReadRest(file.get(), path, bytes));
  return ParseDump({bytes.data(), bytes.size()}, path);
}

}  // namespace wideprof
