// The layout of an index: all that names one binary's addresses, ready to be mapped and searched.
// It is a cache, so the layout may change with any release; kIndexVersion then does.
//
//   piece...  tables...  Trailer
//
// A piece is one DWARF unit's scopes and then its blocks, in LEB128 numbers:
//   scope  name, distance back to its caller (0 for none) [, call file, call line]
//   block  distance back to the piece's start, row..., 0
//   row    size << 2 | flags, change of line [, file] [, change of scope]
// A name or a file is a position in the strings. A scope is known by its position in the piece,
// where 0 is none. A block's rows cover consecutive addresses.
#pragma once

#include <cstdint>

namespace wideprof {

enum class SymbolQuality : uint8_t {
  kNone,
  kExported,   // only what the dynamic linker needs
  kFunctions,  // a symbol table
  kLines,      // DWARF: inlined calls, files and lines
};

namespace index_format {

inline constexpr uint64_t kIndexVersion = 0x01'78'64'6e'69'70'77'00;
inline constexpr uint64_t kNewFile = 1;
inline constexpr uint64_t kNewScope = 2;

struct Function {
  uint64_t start;
  uint32_t size;
  uint32_t name;  // 0, the empty string, if only the unwind table knows of it
};

struct Block {
  uint64_t start;
  uint64_t position;
};

struct Table {
  uint64_t position = 0;
  uint64_t bytes = 0;
};

struct Trailer {
  Table code;       // CodeSegment
  Table functions;  // Function, sorted and disjoint
  Table aliases;    // Function, under each of its names; only for a kernel
  Table blocks;     // Block, sorted
  Table files;      // uint32_t, the names of all the source files
  Table strings;    // each ends in a zero byte
  uint64_t quality = 0;
  uint64_t version = kIndexVersion;
};

}  // namespace index_format
}  // namespace wideprof
