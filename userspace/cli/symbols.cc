// wideprof symbols add: puts binaries and debug files in a symbol store.
#include "absl/strings/str_cat.h"
#include "userspace/cli/profile_input.h"
#include "userspace/cli/reading_commands.h"
#include "userspace/cli/text_table.h"
#include "userspace/symbolize/source_files.h"
#include "userspace/symbolize/store.h"

namespace wideprof {
namespace {

using Outcome = AddedFile::Outcome;

std::string DescribeContent(const AddedFile& file) {
  const char* symbols = file.is_part                                ? "part of debug info"
                        : file.quality == SymbolQuality::kLines     ? "lines"
                        : file.quality == SymbolQuality::kFunctions ? "function names"
                                                                    : "stripped";
  if (file.source_files == 0) return symbols;
  return absl::StrCat(symbols, ", ", FormatCountOf(file.source_files, "source"));
}

class SymbolsCommand : public Command {
 public:
  std::string Name() const override { return "symbols"; }
  std::string Summary() const override {
    return "Add binaries and debug files to a symbol store: symbols add PATH... --symbols DIR";
  }
  std::vector<Flag> Flags() override {
    return {
        {"ACTION", "", "add", &action_},
        {"PATH", "", "ELF files, .deb or .rpm packages, or folders of them", &paths_},
        {"--symbols", "DIR", "The store, which is made if need be (default: $WIDEPROF_SYMBOLS)",
         &folders_},
        {"--sources", "DIR", "Also keep the files of this source tree that the debug info names",
         &options_.source_trees},
    };
  }

  absl::StatusOr<int> Run() override {
    if (action_ != "add" || paths_.empty()) {
      return absl::InvalidArgumentError("the form is: symbols add PATH... --symbols DIR");
    }
    const std::vector<std::string> stores = SymbolSourcesWith(folders_).folders;
    if (stores.empty() || folders_.size() > 1) {
      return absl::InvalidArgumentError("name one store with --symbols DIR or WIDEPROF_SYMBOLS");
    }
    RETURN_IF_ERROR(CheckSourceTrees(options_.source_trees));
    ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const auto files, SymbolStore(stores[0]).Add(*runner, paths_, options_));
    if (files.empty()) return absl::NotFoundError("found no program, library or debug file to add");
    std::vector<std::vector<std::string>> rows;
    for (const AddedFile& file : files) {
      if (file.outcome == Outcome::kRefused) {
        PrintNotice(absl::StrCat("can't add ", file.name, ": ", file.reason));
        continue;
      }
      const char* outcome = file.outcome == Outcome::kAdded      ? "added"
                            : file.outcome == Outcome::kReplaced ? "replaced a poorer one"
                                                                 : "not needed";
      rows.push_back(
          {outcome, DescribeContent(file), file.build_id.empty() ? "-" : file.build_id, file.name});
    }
    const bool is_whole = rows.size() == files.size();
    if (!rows.empty()) {
      const std::vector<TableColumn> columns = {{"Outcome"}, {"Holds"}, {"Build ID"}, {"File"}};
      RETURN_IF_ERROR(PrintResult(FormatTable(columns, std::move(rows))).status());
    }
    return is_whole ? 0 : 1;
  }

 private:
  std::string action_;
  std::vector<std::string> paths_;
  std::vector<std::string> folders_;
  AddOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeSymbolsCommand() { return std::make_unique<SymbolsCommand>(); }

}  // namespace wideprof
