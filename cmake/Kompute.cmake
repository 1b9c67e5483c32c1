# Fetches Kompute's source archive through pip (so the user's index is honoured), patches a copy,
# and leaves that copy's path in KOMPUTE_ROOT.

set(KOMPUTE_SOURCE_DIR "" CACHE PATH "An unpacked kp 0.9.0 source archive, for offline builds")
set(KOMPUTE_ROOT "${CMAKE_BINARY_DIR}/kompute")
set(kompute_patch "${CMAKE_CURRENT_LIST_DIR}/kompute.patch")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${kompute_patch}")

set(kompute_original "${KOMPUTE_SOURCE_DIR}")
if(NOT kompute_original)
  set(kompute_original "${CMAKE_BINARY_DIR}/kp-0.9.0")
  if(NOT EXISTS "${kompute_original}")
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -m pip download --quiet --no-deps --no-binary kp
              --require-hashes -r "${CMAKE_CURRENT_LIST_DIR}/kompute.txt" -d "${CMAKE_BINARY_DIR}"
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "pip could not download kp 0.9.0. For an offline build, unpack its "
                          "source archive and set KOMPUTE_SOURCE_DIR to that folder.")
    endif()
    file(ARCHIVE_EXTRACT INPUT "${kompute_original}.tar.gz" DESTINATION "${CMAKE_BINARY_DIR}")
  endif()
endif()

if("${kompute_patch}" IS_NEWER_THAN "${KOMPUTE_ROOT}/patched")
  file(REMOVE_RECURSE "${KOMPUTE_ROOT}")
  file(COPY "${kompute_original}/src" "${kompute_original}/LICENSE" DESTINATION "${KOMPUTE_ROOT}")
  execute_process(COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_LIST_DIR}/apply_patch.py"
                          "${kompute_patch}" "${KOMPUTE_ROOT}" COMMAND_ERROR_IS_FATAL ANY)
  file(TOUCH "${KOMPUTE_ROOT}/patched")
endif()
