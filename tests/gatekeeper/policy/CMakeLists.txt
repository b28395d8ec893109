file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(unit_tests PRIVATE ${sources})
set_source_files_properties(config_test.cc TARGET_DIRECTORY unit_tests PROPERTIES
  COMPILE_DEFINITIONS SHIPPED_CONFIG="${PROJECT_SOURCE_DIR}/gatekeeper/wideprofd.toml"
  SKIP_PRECOMPILE_HEADERS ON)
