add_executable(make_fleet make_fleet.cc program.cc)
target_link_libraries(make_fleet PRIVATE wideprof_dump wideprof_elf)

add_executable(time_queries time_queries.cc)
target_link_libraries(time_queries PRIVATE wideprof_fleet_query)
