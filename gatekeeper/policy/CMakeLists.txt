pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)
wideprof_library(policy wideprof_sampler)
target_link_libraries(wideprof_policy PRIVATE PkgConfig::toml)
