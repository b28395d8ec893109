find_program(ESBUILD esbuild REQUIRED)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS *.ts *.css)

# Makes the library wideprof_PAGE_bundle, which defines one function of bundle.h. Further arguments
# are files that it needs.
function(wideprof_web_bundle page function)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${page})
  add_custom_command(OUTPUT ${out}.cc
    COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${PROJECT_BINARY_DIR}/npm/${page}-pages/node_modules
      ${ESBUILD} ${page}/main.ts --bundle --minify --target=es2022 --log-level=warning
      --outfile=${out}.js
    COMMAND ${CMAKE_COMMAND} -DSTEM=${out} -DFUNCTION=${function} -P embed.cmake
    DEPENDS ${web_sources} embed.cmake ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  add_library(wideprof_${page}_bundle STATIC ${out}.cc)
  target_link_libraries(wideprof_${page}_bundle PUBLIC wideprof_common)
endfunction()

wideprof_web_bundle(export ExportBundle)

if(WIDEPROF_FLEET)
  set(pins ${PROJECT_SOURCE_DIR}/scripts/npm/fleet-pages/package-lock.json)
  set(installed ${PROJECT_BINARY_DIR}/npm/fleet-pages/installed)
  add_custom_command(OUTPUT ${installed}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-npm fleet-pages ${PROJECT_BINARY_DIR}
    COMMAND ${CMAKE_COMMAND} -E touch ${installed}
    DEPENDS ${pins})
  wideprof_web_bundle(fleet FleetBundle ${installed})
endif()
