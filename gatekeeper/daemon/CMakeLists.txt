file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(wideprofd ${sources})
target_link_libraries(wideprofd PRIVATE wideprof_counters wideprof_http wideprof_policy wideprof_spool)
target_link_libraries(wideprofd PRIVATE wideprof_pprof wideprof_symbolize)
