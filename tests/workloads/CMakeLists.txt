# Small programs whose call chains and CPU shares are known. The target `workloads` builds them
# into this folder of the build.

enable_language(ASM)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_BUILD_RPATH $ORIGIN)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Like a distribution's binaries, except that every call in the source stays a call.
set(CMAKE_C_FLAGS_RELEASE "")
add_compile_options(-O2 -Wall -Wextra -fomit-frame-pointer -fno-optimize-sibling-calls
  -fno-reorder-blocks-and-partition -fno-builtin)
add_compile_definitions(_GNU_SOURCE)

# A cross compiler finds lld only if it is told the folder.
find_program(lld ld.lld REQUIRED)
file(REAL_PATH ${lld} lld)
cmake_path(GET lld PARENT_PATH lld_folder)
set(link_with_bfd -fuse-ld=bfd)
set(link_with_gold -fuse-ld=gold)
set(link_with_lld -fuse-ld=lld -B${lld_folder})

add_custom_target(workloads)

# workload(NAME SOURCE... [SHARED] [COMPILE FLAG...] [LINK FLAG...])
function(workload name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SHARED "" "COMPILE;LINK")
  set(target workload_${name})
  if(arg_SHARED)
    add_library(${target} SHARED ${arg_UNPARSED_ARGUMENTS})
  else()
    add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_compile_options(${target} PRIVATE ${arg_COMPILE})
  target_link_options(${target} PRIVATE ${arg_LINK})
  add_dependencies(workloads ${target})
endfunction()

foreach(name identity leader_exit recursion signals spawner two_threads)
  workload(${name} ${name}.c)
endforeach()
foreach(name chain many_stacks secrets shares swap_libraries)
  workload(${name} run.c ${name}.c)
endforeach()
workload(library_calls library_calls.c LINK -Wl,-z,lazy)
workload(noreturn run.c noreturn.c COMPILE -falign-functions=1 -fno-toplevel-reorder)
workload(realign run.c realign.c realign_asm.S)
workload(many_rows run.c table.c many_rows.S COMPILE -DROUNDS=1)
workload(many_sizes run.c table.c many_sizes.S COMPILE -DROUNDS=200)
workload(absurd_rules run.c table.c absurd_rules.S COMPILE -DROUNDS=200000)
workload(stripped run.c chain.c LINK -s)
workload(frame_pointers run.c chain.c COMPILE
  -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables)

foreach(linker bfd gold lld)
  set(link ${link_with_${linker}})
  workload(${linker}_pie run.c chain.c COMPILE -fPIE LINK ${link} -pie)
  workload(${linker}_nopie run.c chain.c COMPILE -fno-pie LINK ${link} -no-pie)
  workload(${linker}_static run.c chain.c LINK ${link} -static)
  workload(${linker}_chain chain.c SHARED LINK ${link})
  workload(${linker}_shared run.c LINK ${link})
  target_link_libraries(workload_${linker}_shared PRIVATE workload_${linker}_chain)
  workload(${linker}_plt run.c plt.c COMPILE -fno-pie LINK ${link} -no-pie -Wl,-z,lazy)
endforeach()

set(twin_a -DSPINNER=SpinA -DFRAME_BYTES=256)
set(twin_b -DSPINNER=SpinB -DFRAME_BYTES=384)
foreach(twin twin_a twin_b)
  workload(${twin} run.c twin.c COMPILE ${${twin}} -fno-pie LINK -no-pie -Wl,--build-id=none)
  workload(lib${twin} twin.c SHARED COMPILE ${${twin}})
  set_target_properties(workload_lib${twin} PROPERTIES PREFIX "")
endforeach()
