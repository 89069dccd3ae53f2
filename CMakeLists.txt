cmake_minimum_required(VERSION 3.12)
project(flamewatch VERSION 0.1.0 LANGUAGES C)

option(FW_COLLECTOR "Build flamewatch-collector (needs libmicrohttpd and libpq)" ON)
option(FW_TESTS "Build the unit tests and benchmark helpers, where cmocka is installed" ON)
option(FW_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FW_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(FW_WERROR "Treat warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/packaging/cmake)
include(Flags)
include(Assets)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CORE REQUIRED IMPORTED_TARGET jansson>=2.11 libzstd>=1.4 zlib libxxhash libpcre2-8)
pkg_check_modules(RUNTIME REQUIRED IMPORTED_TARGET libsystemd>=239 libcurl>=7.61 sqlite3>=3.24 libcrypto)

# fw_library(NAME FOLDER...): a static library of every source under the folders, but for main.c.
function(fw_library name)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
endfunction()

function(fw_program name main library)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

fw_library(fw_analyzer analyzer/base analyzer/model analyzer/formats analyzer/analysis analyzer/detect analyzer/report)
fw_embed_assets(fw_analyzer)
target_include_directories(fw_analyzer PUBLIC analyzer .)
target_link_libraries(fw_analyzer PUBLIC PkgConfig::CORE Threads::Threads m)

fw_library(fw_runtime analyzer/runtime)
target_link_libraries(fw_runtime PUBLIC fw_analyzer PkgConfig::RUNTIME)

fw_library(fw_cli analyzer/cli analyzer/track)
target_link_libraries(fw_cli PUBLIC fw_runtime)
fw_program(flamewatch analyzer/cli/main.c fw_cli)

fw_library(fw_agent agent)
target_link_libraries(fw_agent PUBLIC fw_runtime)
fw_program(flamewatch-agent agent/main.c fw_agent)

if(FW_COLLECTOR)
  pkg_check_modules(SERVER REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.59 gnutls libpq)
  fw_library(fw_collector collector)
  target_link_libraries(fw_collector PUBLIC fw_runtime PkgConfig::SERVER)
  fw_program(flamewatch-collector collector/main.c fw_collector)
endif()

include(Install)

if(FW_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
