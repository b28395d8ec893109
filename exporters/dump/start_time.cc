#include "exporters/dump/start_time.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <memory>
#include <protozero/pbf_reader.hpp>

#include "exporters/dump/format.h"
#include "userspace/base/file.h"

namespace wideprof {

std::optional<int64_t> PeekStartUnixNs(const std::string& path) {
  constexpr protozero::pbf_tag_type kStartField = 2;
  constexpr size_t kBytes = ZSTD_BLOCKSIZE_MAX + 1024;  // one block, and what comes before it
  const absl::StatusOr<Fd> file = OpenFile(path, O_RDONLY);
  if (!file.ok()) return std::nullopt;
  const auto buffers = std::make_unique_for_overwrite<char[]>(2 * kBytes);
  const ssize_t got = TEMP_FAILURE_RETRY(read(file->get(), buffers.get(), kBytes));
  ZSTD_inBuffer in = {buffers.get(), static_cast<size_t>(std::max<ssize_t>(got, 0))};
  ZSTD_outBuffer out = {buffers.get() + kBytes, kBytes};
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd(ZSTD_createDCtx(), ZSTD_freeDCtx);
  // The first call ends with the signature, which is a frame of its own.
  for (int call = 0; call < 2; ++call) {
    if (ZSTD_isError(ZSTD_decompressStream(zstd.get(), &out, &in))) return std::nullopt;
  }
  try {
    protozero::pbf_reader chunk(buffers.get() + kBytes, out.pos);
    if (!chunk.next(dump::kHeader, protozero::pbf_wire_type::length_delimited)) return std::nullopt;
    protozero::pbf_reader header = chunk.get_message();
    return header.next(kStartField, protozero::pbf_wire_type::varint) ? header.get_int64() : 0;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace wideprof
