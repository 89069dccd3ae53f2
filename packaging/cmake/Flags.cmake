# Compiler and linker flags for every target.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 FW_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes -Wvla
                    -Wno-missing-field-initializers -Werror=implicit-function-declaration -fPIE)
# ARM would otherwise fuse multiply and add, and reach other verdicts than x86 in the last bit.
add_compile_options(-ffp-contract=off)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-format-truncation) # Cutting a message to its buffer is intended.
endif()
if(FW_WERROR)
  add_compile_options(-Werror)
endif()

string(APPEND CMAKE_EXE_LINKER_FLAGS " -pie -Wl,--as-needed,-z,relro,-z,now,-z,noexecstack")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -Wl,-z,max-page-size=65536") # Many ARM kernels use 64K pages.
endif()

if(FW_SANITIZE OR FW_FUZZ)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=undefined -fno-omit-frame-pointer)
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -fsanitize=address,undefined")
else()
  add_compile_options(-fstack-protector-strong)
  if(NOT CMAKE_BUILD_TYPE STREQUAL Debug AND NOT CMAKE_C_FLAGS MATCHES _FORTIFY_SOURCE)
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
  endif()
endif()
if(FW_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -fsanitize=fuzzer-no-link")
endif()
