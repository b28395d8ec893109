pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
wideprof_library(encoding wideprof_analysis PkgConfig::deflate)
