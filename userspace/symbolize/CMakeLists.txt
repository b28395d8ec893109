find_library(IBERTY_LIBRARY iberty REQUIRED)
wideprof_library(symbolize wideprof_elf wideprof_profile ${IBERTY_LIBRARY})
