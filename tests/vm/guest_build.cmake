# Included by project() in a build for a guest: the workloads without the other tests, and the
# least compile time that leaves wideprof quick enough under emulation.
add_subdirectory(${PROJECT_SOURCE_DIR}/tests/workloads)
set(CMAKE_C_FLAGS_GUEST "-Og -DNDEBUG")
set(CMAKE_CXX_FLAGS_GUEST "-Og -DNDEBUG")
