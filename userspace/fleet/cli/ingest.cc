// wideprof-fleet ingest: dumps into a store.
#include "userspace/base/file.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/raw/raw_dumps.h"

namespace wideprof::fleet {
namespace {

class IngestCommand : public Command {
 public:
  std::string Name() const override { return "ingest"; }
  std::string Summary() const override { return "Add dumps to a store"; }
  std::vector<Flag> Flags() override {
    return {{"--store", "DIR", "The store's folder", &store_}, {"DUMP", "", "Dumps", &paths_}};
  }

  absl::StatusOr<int> Run() override {
    if (store_.empty()) return absl::InvalidArgumentError("name the store with --store DIR");
    ASSIGN_OR_RETURN(const RawDumps raw, RawDumps::Open(store_));
    for (const std::string& path : paths_) {
      ASSIGN_OR_RETURN(const std::string dump, ReadFile(path));
      RETURN_IF_ERROR(raw.Accept({.key = DumpIdOf(dump)}, dump).status());
    }
    return 0;
  }

 private:
  std::string store_;
  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Command> MakeIngestCommand() { return std::make_unique<IngestCommand>(); }

}  // namespace wideprof::fleet
