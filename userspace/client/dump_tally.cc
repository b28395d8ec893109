#include "userspace/client/dump_tally.h"

#include <zstd.h>

#include "absl/strings/str_cat.h"
#include "exporters/dump/format.h"
#include "exporters/dump/messages.h"

namespace wideprof::client {

DumpTally::DumpTally(std::function<void(const Binary&)> on_binary)
    : on_binary_(std::move(on_binary)), zstd_(ZSTD_createDCtx(), ZSTD_freeDCtx) {}

absl::Status DumpTally::Add(absl::string_view bytes) {
  const auto refuse = [](absl::string_view cause) {
    return absl::DataLossError(absl::StrCat("what the daemon sent is not a dump: ", cause));
  };
  char block[64 << 10];
  ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
  try {
    // A frame's checksum comes last, so while it has more to give it also has input left to take.
    while (in.pos < in.size) {
      ZSTD_outBuffer out = {block, sizeof block, 0};
      const size_t left = ZSTD_decompressStream(zstd_.get(), &out, &in);
      if (ZSTD_isError(left)) return refuse(ZSTD_getErrorName(left));
      chunk_.append(block, out.pos);
      tally_.content_bytes += out.pos;
      if (chunk_.size() > dump::kMaxChunkBytes) return refuse("a chunk is too large");
      if (left == 0) AddChunk();
    }
  } catch (const dump::Malformed& malformed) {
    return refuse(malformed.cause);
  } catch (const protozero::exception&) {
    return refuse("a chunk is not a valid message");
  }
  return absl::OkStatus();
}

void DumpTally::AddChunk() {
  for (protozero::pbf_reader field(chunk_); field.next();) {
    if (field.tag() == dump::kHeader) {
      dump::Decode(field, tally_.header.emplace());
    } else if (field.tag() == dump::kTotals) {
      dump::Decode(field, tally_.totals = {});
    } else if (field.tag() == dump::kBinaries && on_binary_) {
      dump::BinaryEntry entry;
      dump::Decode(field, entry);
      on_binary_(entry.binary);
    } else if (field.tag() == dump::kLast) {
      dump::Decode(field, tally_.is_whole);
    } else if (field.tag() == dump::kSamples &&
               field.wire_type() == protozero::pbf_wire_type::length_delimited) {
      for (protozero::pbf_reader column = field.get_message();
           column.next(dump::kStackEnd + 1, protozero::pbf_wire_type::length_delimited);) {
        for (const uint32_t end : column.get_packed_uint32()) {
          ++tally_.samples;
          tally_.complete_samples += end == static_cast<uint32_t>(StackEnd::kComplete);
        }
      }
    } else {
      field.skip();
    }
  }
  chunk_.clear();
}

}  // namespace wideprof::client
