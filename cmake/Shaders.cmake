# Compiles shaders/FAMILY/NAME.comp to spirv/FAMILY/NAME[.MACRO=value]....spv, once for each
# combination of its `#pragma variants MACRO value...` lines.
#
# A shader with `#pragma needs EXTENSION` is left out when this glslang lacks that extension, and is
# compiled for Vulkan 1.3. The rest are compiled for Vulkan 1.1.

function(glslang_has extension result)
  set(trial "${CMAKE_BINARY_DIR}/extension_check.comp")
  file(WRITE "${trial}" "#version 450\n#extension ${extension} : require\nvoid main() {}\n")
  execute_process(COMMAND "${GLSLANG}" --target-env vulkan1.3 "${trial}" -o "${trial}.spv"
                  RESULT_VARIABLE failed OUTPUT_QUIET)
  string(COMPARE EQUAL "${failed}" 0 found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

function(shader_variants source result)
  file(STRINGS "${source}" pragmas REGEX "^#pragma variants ")
  set(variants ".")
  foreach(pragma IN LISTS pragmas)
    string(REGEX MATCHALL "[^ ]+" words "${pragma}")
    list(POP_FRONT words _ _ macro)
    set(longer "")
    foreach(variant IN LISTS variants)
      foreach(value IN LISTS words)
        list(APPEND longer "${variant}${macro}=${value}.")
      endforeach()
    endforeach()
    set(variants "${longer}")
  endforeach()
  set(${result} "${variants}" PARENT_SCOPE)
endfunction()

function(add_shader name destination)
  set(source "${PROJECT_SOURCE_DIR}/shaders/${name}.comp")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")

  set(target vulkan1.1)
  file(STRINGS "${source}" needs REGEX "^#pragma needs ")
  if(needs)
    string(REPLACE "#pragma needs " "" extension "${needs}")
    glslang_has(${extension} found)
    if(NOT found)
      message(STATUS "Leaving out ${name}: this glslang lacks ${extension}")
      return()
    endif()
    set(target vulkan1.3)
  endif()

  get_filename_component(family "${name}" DIRECTORY)
  file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/spirv/${family}")
  shader_variants("${source}" variants)
  set(outputs "")
  foreach(variant IN LISTS variants)
    set(output "${CMAKE_BINARY_DIR}/spirv/${name}${variant}spv")
    string(REGEX MATCHALL "[^.]+" defines "${variant}")
    list(TRANSFORM defines PREPEND -D)
    add_custom_command(
      OUTPUT "${output}"
      COMMAND "${GLSLANG}" --quiet --target-env ${target} "-I${PROJECT_SOURCE_DIR}/shaders/include"
              ${defines} --depfile "${output}.d" -o "${output}" "${source}"
      DEPENDS "${source}"
      DEPFILE "${output}.d"
      COMMENT "Compiling ${name}${variant}spv"
      VERBATIM)
    list(APPEND outputs "${output}")
  endforeach()
  target_sources(shaders PRIVATE ${outputs})
  install(FILES ${outputs} DESTINATION "${destination}/spirv/${family}")
endfunction()

function(add_shaders destination)
  add_custom_target(shaders ALL)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/shaders" shaders/*.comp)
  list(TRANSFORM names REPLACE "\\.comp$" "")
  # A renamed shader must not leave its old variants behind in a development install.
  install(CODE "file(REMOVE_RECURSE \"\${CMAKE_INSTALL_PREFIX}/${destination}/spirv\")")
  foreach(name IN LISTS names)
    add_shader(${name} ${destination})
  endforeach()
  # Python reads the shaders' named constants from these.
  install(DIRECTORY shaders/include DESTINATION ${destination})
endfunction()
