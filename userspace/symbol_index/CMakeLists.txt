pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
wideprof_library(symbol_index wideprof_dwarf wideprof_go PkgConfig::lzma)
