pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
wideprof_library(elf wideprof_profile PkgConfig::elf PkgConfig::crypto)
