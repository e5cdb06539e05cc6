cmake_minimum_required(VERSION 3.20...4.1)
project(cellwise LANGUAGES CXX)

option(CELLWISE_WERROR "Treat compiler warnings as errors" OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  set(all_isas baseline avx2 avx512)
else()
  set(all_isas baseline)
endif()
set(CELLWISE_ISAS "${all_isas}" CACHE STRING "The instruction sets to build, oldest first")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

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

set(light_optimisation $<$<CONFIG:Release>:-O2>)
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Loops of constant length must unroll fully for a cell to stay in registers. GCC 12 sees
  # uninitialised values in its own intrinsics.
  set(lane_flags --param=max-completely-peeled-insns=4000 --param=max-completely-peel-times=20
                 -Wno-maybe-uninitialized -Wno-uninitialized)
  # Kernels are vectors already, so the rest of -O3 would only cost build time.
  set_source_files_properties(${family_sources} cpp/cpu/lanes/routines.cpp PROPERTIES
    COMPILE_OPTIONS "${light_optimisation};-fpeel-loops;-fno-tree-vectorize;-DCW_INLINE_FROM_TOP")
  # By default GCC copies a struct of packs in halves, and loading a whole pack from them stalls.
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    list(APPEND flags_avx2 -mmove-max=256 -mstore-max=256)
    list(APPEND flags_avx512 -mmove-max=512 -mstore-max=512)
  endif()
else()
  set(lane_flags "SHELL:-mllvm -unroll-threshold=2000")
endif()

add_library(cellwise_driver OBJECT ${driver_sources})
# The driver goes first: of several copies of an inline function, the linker keeps the first.
set(objects $<TARGET_OBJECTS:cellwise_driver>)
foreach(isa ${CELLWISE_ISAS})
  string(APPEND ISA_CALLS " X(${isa}, a, b)")
  add_library(cellwise_${isa} OBJECT ${family_sources} ${lane_sources})
  target_compile_definitions(cellwise_${isa} PRIVATE cw=cw_${isa})
  target_compile_options(cellwise_${isa} PRIVATE ${flags_${isa}} ${lane_flags})
  list(APPEND objects $<TARGET_OBJECTS:cellwise_${isa}>)
endforeach()
configure_file(cpp/cpu/cellwise_build.hpp.in cellwise_build.hpp @ONLY)

if(SKBUILD)
  find_package(Threads REQUIRED)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources} ${objects})
  # The bindings are thin, and pybind11's headers are slow to compile: one unit, lightly optimised.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(_core PRIVATE ${light_optimisation})
  target_link_libraries(_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  install(TARGETS _core DESTINATION cellwise)
  install(DIRECTORY cpp/include/ DESTINATION cellwise/include)
  install(DIRECTORY cpp/cuda DESTINATION cellwise/include)
endif()
