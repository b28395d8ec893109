find_path(DUCKDB_INCLUDE_DIR duckdb.h)
find_library(DUCKDB_LIBRARY duckdb)
if(DUCKDB_INCLUDE_DIR AND DUCKDB_LIBRARY)
  set(header_folder ${DUCKDB_INCLUDE_DIR})
  set(library ${DUCKDB_LIBRARY})
else()
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-npm duckdb ${PROJECT_BINARY_DIR}
    COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
    ${PROJECT_SOURCE_DIR}/scripts/npm/duckdb/package-lock.json)
  set(packages ${PROJECT_BINARY_DIR}/npm/duckdb/node_modules)
  set(header_folder ${packages}/duckdb/src/duckdb/src/include)
  file(GLOB library ${packages}/@duckdb/node-bindings-linux-*/libduckdb.so)
endif()
# The programs look for it in ../lib, so the two folders can be copied to another machine.
file(REAL_PATH ${library} library)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/lib/libduckdb.so COPY_ON_ERROR)

wideprof_library(fleet_duck wideprof_base)
target_include_directories(wideprof_fleet_duck SYSTEM PUBLIC ${header_folder})
