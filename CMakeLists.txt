cmake_minimum_required(VERSION 3.20...4.1)
project(cellwise LANGUAGES CXX)

option(CELLWISE_WERROR "Treat compiler warnings as errors" OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(all_isas baseline avx2 avx512)
else()
  set(all_isas baseline)
endif()
set(CELLWISE_ISAS "${all_isas}" CACHE STRING
    "The instruction sets to build, oldest first, or native for this processor's newest alone")
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw)

set(isas ${CELLWISE_ISAS})
if(isas STREQUAL "native")
  include(CheckCXXSourceRuns)
  foreach(isa ${all_isas})
    list(TRANSFORM flags_${isa} REPLACE "^-m(.*)" "|| !__builtin_cpu_supports(\"\\1\")"
         OUTPUT_VARIABLE lacks)
    list(JOIN lacks " " lacks)
    check_cxx_source_runs("int main() { return false ${lacks}; }" processor_runs_${isa})
    if(processor_runs_${isa})
      set(isas ${isa})
    endif()
  endforeach()
endif()
message(STATUS "Instruction sets: ${isas}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_MESSAGE NEVER)

include_directories(cpp cpp/include ${CMAKE_BINARY_DIR})
# With no implicit fusing, the source alone decides the bits of a result.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(CELLWISE_WERROR)
  add_compile_options(-Werror)
endif()

# A file in cpp/cpu/kernels/ is a kernel family, and registers itself by being there.
file(GLOB family_sources CONFIGURE_DEPENDS cpp/cpu/kernels/*.cpp)
file(GLOB lane_sources CONFIGURE_DEPENDS cpp/cpu/lanes/*.cpp cpp/cpu/*/lanes/*.cpp)
file(GLOB driver_sources CONFIGURE_DEPENDS cpp/cpu/*.cpp cpp/cpu/contraction/*.cpp
     cpp/cpu/program/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
foreach(source ${family_sources})
  get_filename_component(family ${source} NAME_WE)
  string(APPEND FAMILY_CALLS " X(${family})")
endforeach()
# The families share these routines, which are compiled as they are.
set(paired_lu ${PROJECT_SOURCE_DIR}/cpp/cpu/lanes/paired_lu.cpp)
set(shared_routines ${PROJECT_SOURCE_DIR}/cpp/cpu/lanes/routines.cpp ${paired_lu})
list(REMOVE_ITEM lane_sources ${shared_routines})
list(APPEND family_sources ${shared_routines})

set(light_optimisation $<$<CONFIG:Release>:-O2>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Loops of constant length must unroll fully for a cell to stay in registers. GCC 12 sees
  # uninitialised values in its own intrinsics.
  set(lane_flags --param=max-completely-peeled-insns=4000 --param=max-completely-peel-times=20
                 -Wno-maybe-uninitialized -Wno-uninitialized)
  # Kernels are vectors already, so the rest of -O3 would only cost build time.
  set(family_flags ${light_optimisation} -fpeel-loops -fno-tree-vectorize -DCW_INLINE_FROM_TOP)
  # paired_lu.hpp says why.
  set_source_files_properties(${paired_lu} PROPERTIES COMPILE_OPTIONS
                              "-fschedule-insns;-fsched-pressure")
  # By default GCC copies a struct of packs in halves, and loading a whole pack from them stalls.
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    list(APPEND flags_avx2 -mmove-max=256 -mstore-max=256)
    list(APPEND flags_avx512 -mmove-max=512 -mstore-max=512)
  endif()
else()
  set(lane_flags "SHELL:-mllvm -unroll-threshold=2000")
endif()

# Ninja starts jobs in the order of their targets. The long ones come first and the driver's short
# ones last, so that no core is idle at the end.
if(SKBUILD)
  find_package(Threads REQUIRED)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  add_library(cellwise_bindings OBJECT ${binding_sources})
  target_link_libraries(cellwise_bindings PRIVATE pybind11::module)
  # The bindings are thin, and pybind11's headers are slow to compile: one unit, lightly optimised.
  set_target_properties(cellwise_bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(cellwise_bindings PRIVATE ${light_optimisation})
endif()

foreach(isa ${isas})
  string(APPEND ISA_CALLS " X(${isa}, a, b)")
  foreach(part family lane)
    set(target cellwise_${isa}_${part})
    add_library(${target} OBJECT ${${part}_sources})
    target_compile_definitions(${target} PRIVATE cw=cw_${isa})
    target_compile_options(${target} PRIVATE ${flags_${isa}} ${lane_flags})
    list(APPEND isa_objects $<TARGET_OBJECTS:${target}>)
  endforeach()
  target_compile_options(cellwise_${isa}_family PRIVATE ${family_flags})
  target_precompile_headers(cellwise_${isa}_family PRIVATE cpp/cpu/lanes/kernel.hpp)
endforeach()
configure_file(cpp/cpu/cellwise_build.hpp.in cellwise_build.hpp @ONLY)

add_library(cellwise_driver OBJECT ${driver_sources})
# These headers take longer to parse than most of the driver's files take to compile.
target_precompile_headers(cellwise_driver PRIVATE <algorithm> <atomic> <chrono> <memory> <mutex>
                          <span> <stdexcept> <string> <vector>)

if(SKBUILD)
  # Code for any processor goes first: of several copies of an inline function, the linker keeps
  # the first.
  pybind11_add_module(_core NO_EXTRAS $<TARGET_OBJECTS:cellwise_driver>
                      $<TARGET_OBJECTS:cellwise_bindings> ${isa_objects})
  target_link_libraries(_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  install(TARGETS _core DESTINATION cellwise)
  install(DIRECTORY cpp/include/ DESTINATION cellwise/include)
  install(DIRECTORY cpp/cuda DESTINATION cellwise/include)
endif()
