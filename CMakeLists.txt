cmake_minimum_required(VERSION 3.25)
project(wideprof VERSION 0.1.0 LANGUAGES C CXX)

option(WIDEPROF_TESTS "Build the tests and their workloads" OFF)
option(WIDEPROF_FLEET "Build wideprof-fleet, which a profiled host does not need" ${WIDEPROF_TESTS})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(absl REQUIRED)
# Abseil comes as dozens of shared libraries, whose mappings would double the cost of each fork.
get_directory_property(imported IMPORTED_TARGETS)
foreach(library IN LISTS imported)
  string(REPLACE "absl::" "absl_" name ${library})
  find_library(${name}_archive lib${name}.a)
  get_target_property(configurations ${library} IMPORTED_CONFIGURATIONS)
  if(configurations AND ${name}_archive)
    set_target_properties(${library} PROPERTIES
      IMPORTED_LOCATION_${configurations} ${${name}_archive})
  endif()
endforeach()
find_package(PkgConfig REQUIRED)

# What every library and program of ours is built with. Includes are spelled from the project's root.
add_library(wideprof_common INTERFACE)
target_include_directories(wideprof_common INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(wideprof_common INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -fstack-protector-strong)
target_compile_definitions(wideprof_common INTERFACE
  _FORTIFY_SOURCE=2 WIDEPROF_VERSION="${PROJECT_VERSION}")
target_link_options(wideprof_common INTERFACE -Wl,--as-needed,-z,relro,-z,now)
target_link_libraries(wideprof_common INTERFACE
  absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::function_ref
  absl::inlined_vector absl::span absl::status absl::statusor absl::str_format absl::strings
  absl::time)

# Makes the library wideprof_NAME of the .cc files in the calling folder.
function(wideprof_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(wideprof_${name} STATIC ${sources})
  target_link_libraries(wideprof_${name} PUBLIC wideprof_common ${ARGN})
  set_property(GLOBAL APPEND PROPERTY WIDEPROF_LIBRARIES wideprof_${name})
endfunction()

# A folder links only to folders above it in this list.
add_subdirectory(userspace/base)
add_subdirectory(userspace/config)
add_subdirectory(userspace/profile)
add_subdirectory(userspace/elf)
add_subdirectory(userspace/dwarf)
add_subdirectory(userspace/go)
add_subdirectory(userspace/symbol_index)
add_subdirectory(userspace/symbolize)
add_subdirectory(userspace/analysis)
add_subdirectory(exporters/dump)
add_subdirectory(exporters/encoding)
add_subdirectory(exporters/folded)
add_subdirectory(exporters/pprof)
add_subdirectory(exporters/otlp)
add_subdirectory(exporters/any)
add_subdirectory(userspace/web)
add_subdirectory(exporters/html)
add_subdirectory(bpf)
add_subdirectory(userspace/unwind)
add_subdirectory(userspace/tracker)
add_subdirectory(userspace/sampler)
add_subdirectory(userspace/counters)
add_subdirectory(gatekeeper/api)
add_subdirectory(gatekeeper/http)
add_subdirectory(gatekeeper/policy)
add_subdirectory(gatekeeper/spool)
add_subdirectory(userspace/client)
add_subdirectory(userspace/push)
add_subdirectory(gatekeeper/push)
add_subdirectory(gatekeeper/daemon)
add_subdirectory(userspace/cli)
if(WIDEPROF_FLEET)
  add_subdirectory(userspace/fleet)
endif()

if(WIDEPROF_TESTS)
  add_subdirectory(tests)
endif()

# Parsing the common headers is a third of a cold build. A compiler cache does better without this.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(headers <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
    <absl/container/inlined_vector.h> <absl/functional/function_ref.h> <absl/status/statusor.h>
    <absl/strings/match.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>
    <absl/strings/str_join.h> <absl/strings/str_split.h> <absl/time/time.h> <algorithm>
    <filesystem> <functional> <map> <mutex> <thread>)
  list(TRANSFORM headers REPLACE "<(.*)>" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  get_property(libraries GLOBAL PROPERTY WIDEPROF_LIBRARIES)
  list(POP_FRONT libraries first)
  target_precompile_headers(${first} PRIVATE ${headers})
  foreach(target IN LISTS libraries ITEMS wideprof_command wideprof wideprofd wideprof-fleet)
    if(TARGET ${target})
      target_precompile_headers(${target} REUSE_FROM ${first})
      # As the header was compiled; GCC ignores it otherwise.
      target_compile_options(${target} PRIVATE -fPIC)
    endif()
  endforeach()
endif()
