// wideprof-fleet upkeep: what the collector does between pulls, once.
#include "absl/strings/str_cat.h"
#include "userspace/base/units.h"
#include "userspace/cli/text_table.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/ingest/store_writer.h"
#include "userspace/fleet/store/catalog.h"

namespace wideprof::fleet {
namespace {

class UpkeepCommand : public Command {
 public:
  std::string Name() const override { return "upkeep"; }
  std::string Summary() const override {
    return "Apply retention and new symbols, compact, and roll up";
  }
  std::vector<Flag> Flags() override { return store_.FlagsAnd({}); }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const FleetConfig config, store_.Load());
    RETURN_IF_ERROR(Snapshot::Take(store_.folder()).status());
    ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const auto writer, StoreWriter::Open(store_.folder(), *runner));
    ASSIGN_OR_RETURN(const UpkeepReport report, writer->KeepUp(config.retention));
    if (report.was_busy)
      return absl::UnavailableError("another process is keeping up the store: try later");
    PrintNotice(absl::StrCat("removed ", FormatCountOf(report.expired_dumps, "old dump"),
                             ", renamed ", FormatCountOf(report.renamed_shards, "shard"),
                             ", merged ", FormatCountOf(report.merged_files, "file"), " and made ",
                             FormatCountOf(report.rollups, "roll-up"), "; the tables take ",
                             FormatBytes(report.table_bytes), " and the raw dumps ",
                             FormatBytes(report.raw_bytes)));
    return 0;
  }

 private:
  StoreFlags store_;
};

}  // namespace

std::unique_ptr<Command> MakeUpkeepCommand() { return std::make_unique<UpkeepCommand>(); }

}  // namespace wideprof::fleet
