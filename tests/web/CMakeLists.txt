add_executable(write_dump write_dump.cc)
target_link_libraries(write_dump PRIVATE wideprof_dump)
target_compile_options(write_dump PRIVATE -O0)
