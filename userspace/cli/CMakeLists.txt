find_package(CLI11 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(wideprof ${sources})
target_link_libraries(wideprof PRIVATE CLI11::CLI11 wideprof_profile)
