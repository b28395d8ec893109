pkg_check_modules(unpack REQUIRED IMPORTED_TARGET libdeflate libzstd)
wideprof_library(dwarf wideprof_elf PkgConfig::unpack)
