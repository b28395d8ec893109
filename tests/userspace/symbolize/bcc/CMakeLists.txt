# A program of its own, because libbcc loads LLVM.
find_library(BCC_LIBRARY bcc REQUIRED)
add_executable(bcc_tests bcc_test.cc ../../../main.cc)
target_link_libraries(bcc_tests PRIVATE wideprof_symbolize GTest::gmock ${BCC_LIBRARY})
target_compile_options(bcc_tests PRIVATE -O0)
