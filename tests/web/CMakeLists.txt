add_executable(write_dump write_dump.cc)
target_link_libraries(write_dump PRIVATE wideprof_dump)
target_compile_options(write_dump PRIVATE -O0)

foreach(version 1 2)
  add_executable(shop_v${version} shop.c)
  set_target_properties(shop_v${version} PROPERTIES
    OUTPUT_NAME shop RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/v${version})
  target_include_directories(shop_v${version} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(shop_v${version} PRIVATE -O2 -g -fno-optimize-sibling-calls -DVERSION=${version})
endforeach()
