# Included by project() in a build for a guest: the workloads without the other tests, and the
# least compile time that leaves wideprof quick enough under emulation.
add_subdirectory(${PROJECT_SOURCE_DIR}/tests/workloads)
set(CMAKE_C_FLAGS_GUEST "-Og -DNDEBUG")
set(CMAKE_CXX_FLAGS_GUEST "-Og -DNDEBUG")

function(wideprof_precompile_headers)
  set(headers <absl/container/flat_hash_map.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
    <absl/strings/str_format.h> <absl/time/time.h> <filesystem> <map>)
  get_property(libraries GLOBAL PROPERTY WIDEPROF_LIBRARIES)
  list(POP_FRONT libraries first)
  list(TRANSFORM headers REPLACE "<(.*)>" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  target_precompile_headers(${first} PRIVATE ${headers})
  foreach(target IN LISTS libraries ITEMS wideprof)
    target_precompile_headers(${target} REUSE_FROM ${first})
  endforeach()
  # As the header was compiled; GCC ignores it otherwise.
  target_compile_options(wideprof PRIVATE -fPIC)
endfunction()
cmake_language(DEFER CALL wideprof_precompile_headers)
