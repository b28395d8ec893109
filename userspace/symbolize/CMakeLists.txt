find_library(IBERTY_LIBRARY iberty REQUIRED)
wideprof_library(symbolize wideprof_symbol_index ${IBERTY_LIBRARY})
