file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(unit_tests PRIVATE ${sources})
