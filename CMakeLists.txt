cmake_minimum_required(VERSION 3.21...3.31)
project(gcops LANGUAGES NONE)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

option(REQUIRE_COOPERATIVE_MATRICES "Fail where old tools would leave out the tensor-core kernels")

function(require)
  foreach(found IN LISTS ARGN)
    if(NOT ${found})
      message(FATAL_ERROR
        "${found} is missing. Building gcops needs a C++20 compiler, glslang, and the "
        "Python, Vulkan and fmt headers:\n"
        "  Debian, Ubuntu: apt-get install g++ glslang-tools python3-dev libvulkan-dev libfmt-dev\n"
        "  macOS:          brew install glslang vulkan-headers fmt\n"
        "  Windows:        Visual Studio 2022, and the rest from conda-forge\n"
        "  conda-forge:    cxx-compiler glslang libvulkan-headers fmt "
        "(and set CMAKE_PREFIX_PATH)")
    endif()
  endforeach()
endfunction()

include(CheckLanguage)
check_language(CXX)
require(CMAKE_CXX_COMPILER)
enable_language(CXX)
find_program(GLSLANG NAMES glslang glslangValidator)
find_path(VULKAN_HEADERS vulkan/vulkan.hpp)
find_path(FMT_HEADERS fmt/format.h)
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
require(GLSLANG VULKAN_HEADERS FMT_HEADERS Python_FOUND)
find_package(nanobind CONFIG REQUIRED)

include(cmake/Kompute.cmake)
include(cmake/Shaders.cmake)

if(REQUIRE_COOPERATIVE_MATRICES)
  glslang_has(GL_NV_cooperative_matrix2 in_glslang)
  file(STRINGS "${VULKAN_HEADERS}/vulkan/vulkan_core.h" in_headers
       REGEX "^#define VK_NV_cooperative_matrix2 ")
  if(NOT in_glslang OR NOT in_headers)
    message(FATAL_ERROR "${GLSLANG} or the Vulkan headers in ${VULKAN_HEADERS} are too old for "
                        "cooperative matrices. conda-forge's are new enough.")
  endif()
endif()

# What is built goes in a package of its own, so that a checkout's gcops/ never hides it.
set(package gcops_native)
add_shaders(${package})

file(GLOB sources CONFIGURE_DEPENDS gcops/runtime/native/*.cpp)
nanobind_add_module(vulkan NOMINSIZE ${sources})

add_library(kompute STATIC
  "${KOMPUTE_ROOT}/src/Algorithm.cpp" "${KOMPUTE_ROOT}/src/Sequence.cpp"
  "${KOMPUTE_ROOT}/src/Tensor.cpp")
target_include_directories(kompute SYSTEM PUBLIC
  "${KOMPUTE_ROOT}/src/include" "${VULKAN_HEADERS}" "${FMT_HEADERS}")
target_compile_definitions(kompute PUBLIC
  FMT_HEADER_ONLY KOMPUTE_DISABLE_VK_DEBUG_LAYERS KOMPUTE_OPT_LOG_LEVEL_DISABLED=1
  VK_NO_PROTOTYPES VULKAN_HPP_DISPATCH_LOADER_DYNAMIC=1 VULKAN_HPP_ENABLE_DYNAMIC_LOADER_TOOL=0)
if(MSVC)
  # fmt insists on UTF-8, and vulkan.hpp outgrows the usual object format.
  target_compile_options(kompute PUBLIC /utf-8 /bigobj PRIVATE /w)
else()
  target_compile_options(kompute PRIVATE -w)
  target_compile_options(vulkan PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
endif()
target_link_libraries(vulkan PRIVATE kompute ${CMAKE_DL_LIBS})
# vulkan.hpp takes seconds to parse, so each target parses it once.
set_target_properties(kompute vulkan PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
set_source_files_properties(gcops/runtime/native/system.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(NOT CMAKE_CROSSCOMPILING)
  # The stub is made by importing the module.
  nanobind_add_stub(vulkan_stub MODULE vulkan OUTPUT vulkan.pyi MARKER_FILE py.typed
                    PYTHON_PATH $<TARGET_FILE_DIR:vulkan> DEPENDS vulkan)
  install(FILES "${CMAKE_BINARY_DIR}/vulkan.pyi" "${CMAKE_BINARY_DIR}/py.typed"
          DESTINATION ${package})
elseif(WIN32)
  # nanobind takes the suffix from the Python that runs here.
  set_target_properties(vulkan PROPERTIES SUFFIX .pyd)
endif()
file(CONFIGURE OUTPUT __init__.py CONTENT "\"\"\"The compiled parts of gcops. Not a public interface.\"\"\"\n")
install(TARGETS vulkan LIBRARY DESTINATION ${package})
install(FILES "${CMAKE_BINARY_DIR}/__init__.py" DESTINATION ${package})
install(FILES "${KOMPUTE_ROOT}/LICENSE" DESTINATION ${package} RENAME LICENSE.kompute)
