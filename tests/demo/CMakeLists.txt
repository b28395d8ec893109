# The services that scripts/fleet-demo runs, built as a distribution would, with debug info.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O2 -g -Wall -Wextra -fomit-frame-pointer)
add_compile_definitions(_GNU_SOURCE)
add_custom_target(demo_services)

function(demo_service name source)
  add_executable(demo_${name} ${source} service.c)
  set_target_properties(demo_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_definitions(demo_${name} PRIVATE ${ARGN})
  target_link_libraries(demo_${name} PRIVATE zstd)
  target_link_options(demo_${name} PRIVATE -Wl,--build-id)
  add_dependencies(demo_services demo_${name})
endfunction()

demo_service(checkout-1.4 checkout.c RELEASE=14)
demo_service(checkout-1.5 checkout.c RELEASE=15)
demo_service(search search.c)
demo_service(thumbnails thumbnails.c)
