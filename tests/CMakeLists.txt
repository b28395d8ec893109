# A folder with its own CMakeLists.txt builds itself. Every other *_test.cc goes into `unit_tests`.

find_package(GTest REQUIRED)
pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
file(GLOB_RECURSE lists CONFIGURE_DEPENDS CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
if(NOT WIDEPROF_FLEET)
  list(FILTER sources EXCLUDE REGEX "/tests/(userspace/)?fleet/")
  list(FILTER lists EXCLUDE REGEX "/tests/(userspace/)?fleet/")
endif()
list(TRANSFORM lists REPLACE "CMakeLists.txt$" "" OUTPUT_VARIABLE folders)
foreach(folder IN LISTS folders)
  file(GLOB_RECURSE built_by_folder ${folder}*_test.cc)
  list(REMOVE_ITEM sources ${built_by_folder})
endforeach()

get_property(libraries GLOBAL PROPERTY WIDEPROF_LIBRARIES)
add_executable(unit_tests main.cc ${sources})
target_link_libraries(unit_tests PRIVATE ${libraries} GTest::gmock PkgConfig::dw)
# Test bodies take far longer to optimize than to run. The libraries under test stay optimized.
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <absl/container/flat_hash_map.h> <absl/status/statusor.h>
  <absl/strings/str_cat.h> <absl/strings/str_format.h> <filesystem> <random>)

# Last, so that a folder can add definitions and dependencies to `unit_tests`.
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
