find_package(CLI11 REQUIRED)
# What wideprof-fleet shares.
add_library(wideprof_command STATIC command.cc dump_file.cc output_file.cc text_table.cc)
target_link_libraries(wideprof_command PUBLIC wideprof_analysis PRIVATE CLI11::CLI11)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/(command|dump_file|output_file|text_table)\\.cc$")
add_executable(wideprof ${sources})
target_link_libraries(wideprof PRIVATE wideprof_command wideprof_profile)
target_link_libraries(wideprof PRIVATE wideprof_dump wideprof_folded wideprof_symbolize)
target_link_libraries(wideprof PRIVATE wideprof_counters wideprof_sampler)
target_link_libraries(wideprof PRIVATE wideprof_client)
target_link_libraries(wideprof PRIVATE wideprof_any wideprof_push)
target_link_libraries(wideprof PRIVATE wideprof_html)
