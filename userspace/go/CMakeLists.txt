wideprof_library(go wideprof_elf)
