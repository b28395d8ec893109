// Where symbols are looked for, and what became of the search.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "userspace/symbol_index/format.h"

namespace wideprof {

struct SymbolSources {
  std::string binary_cache_folder;
  // Symbol stores, or any folders: those are searched whole, whatever the files are called.
  std::vector<std::string> folders;
  // Where indexes are kept between runs; none are if it is empty.
  std::string cache_folder;
  // The recorded paths, the paths that debug files name, and `system_debug_folder`.
  bool search_this_machine = true;
  // The servers of DEBUGINFOD_URLS, if it is set.
  bool ask_debuginfod = false;
  std::string system_debug_folder = "/usr/lib/debug";
  // Told of slow steps, from any thread. May be empty.
  std::function<void(absl::string_view)> on_progress;
};

enum class Lookup : uint8_t {
  kFound,         // or not needed, since its frames have names
  kNotFound,      // no file is of its build
  kDenied,        // a file that may be can't be read by this user
  kUnhashed,      // the recorder could not read it, so no file can be matched
  kUnparsable,    // the file is corrupt, or its job ran out of time or memory
  kBadDebugFile,  // likewise its debug file, so only symbol tables were used
  kMissingParts,  // a .dwo or dwz file is absent, and so are inlined calls
  kServerFailed,  // debuginfod gave neither a file nor a "not found"
};

struct SymbolStatus {
  Lookup lookup = Lookup::kFound;
  SymbolQuality quality = SymbolQuality::kNone;
  std::string detail;  // for the last three: the file, or the error
  void Fields(auto visit) { visit(lookup, quality, detail); }
};

}  // namespace wideprof
