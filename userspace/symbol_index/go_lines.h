// An index's inlined calls and lines, from Go's own table.
#pragma once

#include "userspace/go/function_table.h"
#include "userspace/symbol_index/writer.h"

namespace wideprof {

void IndexGoLines(const go::FunctionTable& table, IndexWriter& writer);

}  // namespace wideprof
