// Puts what hosts send into the store. These wait for the disk, and any thread may call them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/client/dump_tally.h"
#include "userspace/fleet/collect/wanted_binaries.h"
#include "userspace/fleet/raw/raw_dumps.h"
#include "userspace/symbolize/sources.h"
#include "userspace/symbolize/store.h"

namespace wideprof::fleet {

// What a look at a dump shows, short of decoding its samples.
struct Inspection {
  absl::Status damage;  // kOutOfRange if it is too large even to be set aside
  client::Tally tally;
  std::vector<BinarySource> unknown_binaries;  // with no host yet
};

// A binary as it arrives. It leaves nothing behind.
class IncomingBinary {
 public:
  IncomingBinary(std::string path, Fd file, std::string sha256, uint64_t size)
      : path_(std::move(path)), file_(std::move(file)), sha256_(std::move(sha256)), room_(size) {}
  ~IncomingBinary();

  absl::Status Append(absl::string_view piece);

 private:
  friend class Intake;
  const std::string path_;
  const Fd file_;
  const std::string sha256_;
  uint64_t room_;
};

class Intake {
 public:
  // Fails if another is open on that store. `config` and `runner` must outlive it.
  static absl::StatusOr<Intake> Open(const std::string& store, const CollectConfig& config,
                                     JobRunner& runner);

  const RawDumps& raw() const { return raw_; }
  Inspection Inspect(absl::string_view dump) const;

  // For naming the frames of hosts' dumps.
  SymbolSources symbol_sources() const;
  bool HasBinary(const std::string& sha256) const;
  absl::StatusOr<std::shared_ptr<IncomingBinary>> BeginBinary(const std::string& sha256,
                                                              uint64_t size) const;
  // kDataLoss if its content does not have the hash, or is no binary.
  absl::Status KeepBinary(const IncomingBinary& binary) const;

 private:
  Intake(std::string store, Fd lock, RawDumps raw, const CollectConfig& config, JobRunner& runner)
      : store_(std::move(store)),
        lock_(std::move(lock)),
        raw_(std::move(raw)),
        config_(config),
        runner_(runner) {}

  std::string store_;
  Fd lock_;
  RawDumps raw_;
  SymbolStore symbols_{store_ + "/symbols"};
  const CollectConfig& config_;
  JobRunner& runner_;
};

}  // namespace wideprof::fleet
