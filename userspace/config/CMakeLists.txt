pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
wideprof_library(config wideprof_base)
target_link_libraries(wideprof_config PRIVATE PkgConfig::toml PkgConfig::crypto)
