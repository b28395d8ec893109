// wideprof-fleet ingest: dumps into a store.
#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "userspace/base/parallel.h"
#include "userspace/cli/text_table.h"
#include "userspace/elf/content_hash.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/ingest/store_writer.h"
#include "userspace/symbolize/store.h"

namespace wideprof::fleet {
namespace {

absl::StatusOr<std::vector<std::string>> FindDumps(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      files.push_back(path == "-" ? "/dev/stdin" : path);
      continue;
    }
    const size_t before = files.size();
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      if (entry->path().extension() == ".wprof") files.push_back(entry->path());
    }
    if (error) return ErrnoError("can't read " + path, error.value());
    if (files.size() == before) PrintNotice(absl::StrCat(path, " has no .wprof files"));
  }
  return files;
}

// Returns the dump's id.
absl::StatusOr<std::string> Deliver(const RawDumps& raw, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string dump, ReadFile(path, size_t{2} << 30));
  const Delivery delivery = {.key = HashBytes(dump)};
  RETURN_IF_ERROR(raw.Accept(delivery, dump).status());
  return DumpIdOf(delivery.key);
}

// One of several equal parts of the pending dumps, so that machines can share the work.
struct Part {
  static absl::StatusOr<Part> Parse(absl::string_view text) {
    const std::pair<std::string, std::string> words = absl::StrSplit(text, absl::MaxSplits('/', 1));
    Part part;
    if (absl::SimpleAtoi(words.first, &part.number) && absl::SimpleAtoi(words.second, &part.of) &&
        part.number >= 1 && part.number <= part.of) {
      return part;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("--part takes I/N, such as 2/8, with I from 1 to N, not \"", text, "\""));
  }

  bool Has(absl::string_view id) const {
    uint32_t hash = 0;
    return (absl::SimpleHexAtoi(id.substr(0, 8), &hash) ? hash : 0) % of == number - 1;
  }

  uint32_t number = 1;
  uint32_t of = 1;
};

class IngestCommand : public Command {
 public:
  std::string Name() const override { return "ingest"; }
  std::string Summary() const override { return "Add dumps to a store, each once"; }
  std::vector<Flag> Flags() override {
    return store_.FlagsAnd({
        {"DUMP", "", "Dumps, or folders of them (default: those that the store has yet to take in)",
         &paths_},
        {"--symbols", "DIR", "Binaries or debug files to add to the store's first; may be repeated",
         &symbols_},
        {"--no-upkeep", "", "Leave compaction and roll-ups to a later run", &no_upkeep_},
        {"--part", "I/N", "With no DUMP, take in only the Ith of N parts", &part_},
        {"--json", "", "Print the counts on stdout", &json_},
    });
  }

  absl::StatusOr<int> Run() override {
    RETURN_IF_ERROR(store_.Load().status());
    ASSIGN_OR_RETURN(const Part part, Part::Parse(part_));
    if (part.of != 1 && !paths_.empty()) return absl::InvalidArgumentError("--part takes no DUMP");
    ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const std::vector<std::string> files, FindDumps(paths_));
    // Only dumps that the user names may be of this machine.
    ASSIGN_OR_RETURN(
        const auto writer,
        StoreWriter::Open(store_.folder(), *runner, {.search_this_machine = !paths_.empty()}));
    if (!symbols_.empty()) {
      ASSIGN_OR_RETURN(const auto added,
                       SymbolStore(store_.folder() + "/symbols").Add(*runner, symbols_));
      for (const AddedFile& file : added) {
        if (file.outcome == AddedFile::Outcome::kRefused)
          PrintNotice(absl::StrCat("no symbols from ", file.name, ": ", file.reason));
      }
    }
    std::vector<absl::StatusOr<std::string>> delivered(files.size());
    // They mostly wait for the disk.
    ParallelFor(
        files.size(),
        [&](size_t i, size_t /*worker*/) { delivered[i] = Deliver(writer->raw(), files[i]); },
        4 * UsableCpus());
    std::vector<std::string> ids =
        paths_.empty() ? writer->raw().Pending() : std::vector<std::string>();
    std::erase_if(ids, [&](const std::string& id) { return !part.Has(id); });
    absl::flat_hash_map<std::string, std::string> file_of_id;
    bool failed = false;
    for (size_t i = 0; i < files.size(); ++i) {
      if (delivered[i].ok()) {
        file_of_id[ids.emplace_back(*delivered[i])] = files[i];
      } else {
        PrintNotice(delivered[i].status().message());
        failed = true;
      }
    }
    ASSIGN_OR_RETURN(const IngestReport report, writer->Ingest(ids));
    for (const auto& [id, reason] : report.rejected) {
      PrintNotice(absl::StrCat("set ", file_of_id.contains(id) ? file_of_id[id] : "a dump",
                               " aside as ", store_.folder(), "/raw/rejected/", id,
                               ".wprof: ", reason));
    }
    const size_t repeats = ids.size() - report.dumps - report.rejected.size();
    if (json_) {
      RETURN_IF_ERROR(
          PrintResult(absl::StrFormat("{\"dumps\": %d, \"samples\": %d, \"repeats\": %d}\n",
                                      report.dumps, report.samples, repeats))
              .status());
    } else {
      PrintNotice(absl::StrCat(
          "added ", FormatCountOf(report.dumps, "dump"), " with ",
          FormatCountOf(report.samples, "sample"),
          repeats == 0
              ? ""
              : absl::StrCat("; the store had ", FormatCountOf(repeats, "dump"), " already")));
    }
    if (!no_upkeep_) RETURN_IF_ERROR(writer->KeepUp(Retention()).status());
    return failed || !report.rejected.empty() ? 1 : 0;
  }

 private:
  StoreFlags store_;
  std::vector<std::string> paths_;
  std::vector<std::string> symbols_;
  std::string part_ = "1/1";
  bool no_upkeep_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeIngestCommand() { return std::make_unique<IngestCommand>(); }

}  // namespace wideprof::fleet
