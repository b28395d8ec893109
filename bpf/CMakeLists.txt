pkg_check_modules(bpf REQUIRED IMPORTED_TARGET libbpf)
find_program(WIDEPROF_CLANG NAMES clang-19 clang REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_program(WIDEPROF_BPFTOOL bpftool PATHS /usr/sbin REQUIRED NO_CMAKE_FIND_ROOT_PATH)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(target_arch x86)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(target_arch arm64)
else()
  message(FATAL_ERROR "wideprof runs on x86-64 and arm64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# The programs take only integer types from <asm/>, so the build machine's serve either target.
set(flags --target=bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-missing-field-initializers
  -fno-strict-aliasing -D__TARGET_ARCH_${target_arch} -I${PROJECT_SOURCE_DIR}
  -idirafter/usr/include/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
list(JOIN flags "\n" flag_lines)
file(CONFIGURE OUTPUT compile_flags.txt CONTENT "${flag_lines}\n")

file(GLOB programs CONFIGURE_DEPENDS *.bpf.c)
foreach(source ${programs})
  cmake_path(GET source STEM name)
  # Linking with bpftool drops the DWARF and keeps the BTF.
  add_custom_command(
    OUTPUT ${name}.skel.h
    COMMAND ${WIDEPROF_CLANG} ${flags} -MD -MF ${name}.d -MT ${name}.skel.h -c ${source} -o ${name}.debug.o
    COMMAND ${WIDEPROF_BPFTOOL} gen object ${name}.o ${name}.debug.o
    COMMAND ${WIDEPROF_BPFTOOL} gen skeleton ${name}.o name wp_${name} > ${name}.skel.h
    DEPENDS ${source}
    DEPFILE ${name}.d)
  list(APPEND skeletons ${name}.skel.h)
endforeach()

# Linking to this gives "bpf/NAME.skel.h" for each NAME.bpf.c.
add_library(wideprof_bpf INTERFACE ${skeletons})
target_include_directories(wideprof_bpf SYSTEM INTERFACE ${PROJECT_BINARY_DIR})
target_link_libraries(wideprof_bpf INTERFACE PkgConfig::bpf)
