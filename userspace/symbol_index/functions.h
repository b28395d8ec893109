// An index's functions, from symbol tables and, for those that were stripped, unwind tables.
#pragma once

#include <vector>

#include "userspace/elf/elf_file.h"
#include "userspace/symbol_index/writer.h"

namespace wideprof {

// `files` are of one build, the best first. Each one's MiniDebugInfo counts too.
std::vector<index_format::Function> IndexFunctions(absl::Span<const ElfFile> files,
                                                   IndexWriter& writer);

std::vector<index_format::Function> IndexAliases(const ElfFile& file, IndexWriter& writer);

// What its sections promise.
SymbolQuality QualityOf(const ElfFile& file);

}  // namespace wideprof
