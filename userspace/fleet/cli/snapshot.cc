// wideprof-fleet snapshot: the tables for another engine.
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/query/snapshot_folder.h"

namespace wideprof::fleet {
namespace {

class SnapshotCommand : public Command {
 public:
  std::string Name() const override { return "snapshot"; }
  std::string Summary() const override {
    return "Link the current tables into a folder, with the views in Spark SQL";
  }
  std::vector<Flag> Flags() override {
    return store_.FlagsAnd({{"FOLDER", "", "A new or empty folder", &folder_}});
  }

  absl::StatusOr<int> Run() override {
    RETURN_IF_ERROR(store_.Load().status());
    if (folder_.empty()) return absl::InvalidArgumentError("name a folder for the snapshot");
    RETURN_IF_ERROR(WriteSnapshotFolder(store_.folder(), folder_));
    return 0;
  }

 private:
  StoreFlags store_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> MakeSnapshotCommand() { return std::make_unique<SnapshotCommand>(); }

}  // namespace wideprof::fleet
