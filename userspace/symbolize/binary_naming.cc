#include "userspace/symbolize/binary_naming.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

template <typename T>
void SortOnce(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

bool LacksSomething(const SymbolStatus& status) {
  return status.quality < SymbolQuality::kLines || status.lookup != Lookup::kFound;
}

class BinaryNaming {
 public:
  BinaryNaming(const Binary& binary, std::vector<std::string> own_paths,
               absl::Span<Frame* const> frames, SearchContext& context)
      : binary_(binary),
        frames_(frames),
        context_(context),
        search_(context, binary, std::move(own_paths)),
        cache_(context.sources.cache_folder, binary) {}

  absl::StatusOr<SymbolStatus> Run() {
    std::optional<IndexFile> kept = cache_.Open();
    if (kept && MayBeFresh(*kept)) {
      Freshness freshness = kept->looked;
      for (std::string& path : search_.FirstPlaces()) freshness.paths.push_back(std::move(path));
      SortOnce(freshness.paths);
      ASSIGN_OR_RETURN(const bool is_named, Name(*kept, freshness));
      if (is_named) return kept->status;
    }
    ASSIGN_OR_RETURN(const std::vector<FileFacts> files, search_.FindBuild());
    std::optional<IndexFile> built;
    if (!kept || MayImprove(*kept, files)) {
      ASSIGN_OR_RETURN(built, Build(files));
    }
    // An index outlives its files, so a binary that was upgraded or deleted keeps its names.
    if (kept && (!built || Rank(*built) < Rank(*kept))) {
      ASSIGN_OR_RETURN(const bool is_named, Name(*kept, {}));
      if (is_named) {
        if (NoteWhereItLooked(*kept)) cache_.KeepAgain(*kept);
        return WithServerFailure(kept->status);
      }
      ASSIGN_OR_RETURN(built, Build(files));
    }
    if (!built) return files.empty() ? search_.status() : SymbolStatus{Lookup::kUnparsable};
    ASSIGN_OR_RETURN(const bool is_named, Name(*built, {}));
    if (!is_named) return SymbolStatus{Lookup::kUnparsable};
    NoteWhereItLooked(*built);
    cache_.Keep(*built);
    return WithServerFailure(built->status);
  }

 private:
  static std::pair<SymbolQuality, bool> Rank(const IndexFile& index) {
    return {index.status.quality, index.status.lookup != Lookup::kMissingParts};
  }

  bool MayBeFresh(const IndexFile& kept) const {
    const uint64_t loose = context_.loose_files.signature();
    return (loose == 0 || std::ranges::binary_search(kept.looked.seen, loose)) &&
           !(context_.debuginfod.is_on() && LacksSomething(kept.status));
  }

  static bool MayImprove(const IndexFile& kept, const std::vector<FileFacts>& files) {
    return std::ranges::any_of(files, [&](const FileFacts& file) {
      return file.quality >= kept.status.quality &&
             (kept.status.lookup == Lookup::kMissingParts ||
              std::ranges::count(kept.inputs, file.signature) == 0);
    });
  }

  // Returns whether that changed the record.
  bool NoteWhereItLooked(IndexFile& index) const {
    Freshness looked = search_.looked();
    looked.seen.push_back(context_.loose_files.signature());
    SortOnce(looked.paths);
    SortOnce(looked.seen);
    std::swap(index.looked, looked);
    return looked.seen != index.looked.seen;
  }

  SymbolStatus WithServerFailure(SymbolStatus status) const {
    if (search_.status().lookup != Lookup::kServerFailed || !LacksSomething(status)) return status;
    return {Lookup::kServerFailed, status.quality, search_.status().detail};
  }

  absl::StatusOr<bool> Name(const IndexFile& index, const Freshness& freshness) {
    return NameFrames(context_.runner, index.index(), freshness,
                      binary_.kind == Binary::Kind::kKernel, frames_);
  }

  // From the richest file whose DWARF can be read, or else from symbol tables alone.
  absl::StatusOr<std::optional<IndexFile>> Build(const std::vector<FileFacts>& files) {
    if (files.empty()) return std::nullopt;
    if (const auto& tell = context_.sources.on_progress) {
      tell(absl::StrCat("indexing ", BaseName(binary_.path)));
    }
    IndexFile index;
    ASSIGN_OR_RETURN(index.file, cache_.NewFile());
    for (const FileFacts& file : files) index.inputs.push_back(file.signature);
    std::string bad_file;
    for (const bool with_lines : {true, false}) {
      for (size_t first = 0; first < files.size(); ++first) {
        if (with_lines && files[first].quality != SymbolQuality::kLines) break;
        RETURN_IF_ERROR(Attempt(absl::MakeConstSpan(files).subspan(first), with_lines, index));
        if (index.status.quality == SymbolQuality::kLines) return index;
        if (!with_lines && index.status.quality != SymbolQuality::kNone) {
          if (!bad_file.empty())
            index.status = {Lookup::kBadDebugFile, index.status.quality, bad_file};
          return index;
        }
        bad_file = files[first].path;
      }
    }
    return std::nullopt;
  }

  absl::Status Attempt(absl::Span<const FileFacts> files, bool with_lines, IndexFile& index) {
    IndexingRequest request = {.code = search_.code(),
                               .with_lines = with_lines,
                               .with_aliases = binary_.kind == Binary::Kind::kKernel};
    for (const FileFacts& file : files) request.files.push_back(InputFile::Of(file));
    std::string missing;
    if (with_lines && !files[0].supplement_id.empty()) {
      ASSIGN_OR_RETURN(const auto supplement, search_.FindSupplement(files[0]));
      if (supplement) request.supplement = InputFile::Of(*supplement);
      if (!supplement) missing = files[0].supplement_path;
    }
    ASSIGN_OR_RETURN(IndexingResult result, BuildIndex(context_.runner, request, index.file.get()));
    if (!result.missing_units.empty()) {
      request.has_split_paths = true;
      ASSIGN_OR_RETURN(request.split_paths, search_.FindSplitUnits(files[0], result.missing_units));
      ASSIGN_OR_RETURN(result, BuildIndex(context_.runner, request, index.file.get()));
    }
    if (result.is_out_of_room) {
      ASSIGN_OR_RETURN(index.file, NewFileInMemory());
      ASSIGN_OR_RETURN(result, BuildIndex(context_.runner, request, index.file.get()));
    }
    if (!result.missing_units.empty()) missing = result.missing_units[0].path;
    index.bytes = result.bytes;
    index.status = {missing.empty() ? Lookup::kFound : Lookup::kMissingParts, result.quality,
                    missing};
    return absl::OkStatus();
  }

  const Binary& binary_;
  const absl::Span<Frame* const> frames_;
  SearchContext& context_;
  FileSearch search_;
  const IndexCache cache_;
};

}  // namespace

absl::StatusOr<SymbolStatus> NameFramesOf(const Binary& binary, std::vector<std::string> own_paths,
                                          absl::Span<Frame* const> frames, SearchContext& context) {
  return BinaryNaming(binary, std::move(own_paths), frames, context).Run();
}

}  // namespace wideprof
