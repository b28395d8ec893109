#include "userspace/fleet/query/snapshot_folder.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "userspace/base/durable.h"
#include "userspace/fleet/query/stack_names.h"
#include "userspace/fleet/store/views.h"

namespace wideprof::fleet {
namespace {

namespace fs = std::filesystem;

absl::Status WriteRows(const Database& database, const std::string& select,
                       const std::string& folder) {
  return database.Run(absl::StrCat("COPY (", select, ") TO ", SqlText(folder + "/all.parquet"),
                                   " (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 32768)"));
}

absl::Status Link(const Snapshot& snapshot, const StoreFile& file, const std::string& folder) {
  const std::string link = absl::StrCat(folder, "/", file.name, ".parquet");
  std::error_code error;
  fs::create_hard_link(snapshot.PathOf(file), link, error);
  if (error) fs::copy_file(snapshot.PathOf(file), link, error);
  return error ? ErrnoError("can't write " + link, error.value()) : absl::OkStatus();
}

}  // namespace

absl::Status WriteSnapshotFolder(const std::string& store, const std::string& folder) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store));
  if (!ListFolder(folder).empty()) {
    return absl::InvalidArgumentError(absl::StrCat(folder, " is not empty: name a new folder"));
  }
  StackNames stack_names(snapshot);
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, Database::OpenPlain());
  stack_names.AddTo(*database);
  RETURN_IF_ERROR(database->Run("SET preserve_insertion_order = false"));

  std::string views;
  const auto add_table = [&](absl::string_view name) -> absl::StatusOr<std::string> {
    std::string path = fs::absolute(absl::StrCat(folder, "/stored_", name));
    RETURN_IF_ERROR(MakeFolders(path));
    absl::StrAppend(
        &views, "CREATE OR REPLACE TEMPORARY VIEW stored_", name, " USING parquet OPTIONS (path '",
        absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"'", "\\'"}, {"\n", "\\n"}}), "');\n");
    return path;
  };
  for (size_t i = 0; i < kTableCount; ++i) {
    const auto table = static_cast<Table>(i);
    ASSIGN_OR_RETURN(const std::string path, add_table(SchemaOf(table).name));
    const StoreFiles files = snapshot.FilesOf(table);
    if (files.empty()) RETURN_IF_ERROR(WriteRows(*database, EmptySelect(table), path));
    for (const StoreFile* file : files) RETURN_IF_ERROR(Link(snapshot, *file, path));
  }
  ASSIGN_OR_RETURN(const std::string stacks, add_table("stacks"));
  const std::string samples = StoredTables(snapshot)[static_cast<size_t>(Table::kSamples)].select;
  RETURN_IF_ERROR(WriteRows(
      *database,
      absl::StrCat("SELECT shard, node AS id, stack_names(shard, node) AS stack FROM ",
                   "(SELECT DISTINCT shard, node FROM (", samples, ") ORDER BY shard, node)"),
      stacks));
  for (const View& view : Views(Dialect::kSpark)) {
    absl::StrAppend(&views, "CREATE OR REPLACE TEMPORARY VIEW ", view.name, " AS ", view.select,
                    ";\n");
  }
  // Last, so that it says that the folder is whole.
  return ReplaceFile(folder + "/views.sql", views);
}

}  // namespace wideprof::fleet
