# What `cmake --install` lays down. Nothing in it names the prefix, so the prefix may move.
include(CMakePackageConfigHelpers)

set(completions "")
foreach(entry bash:bash-completion/completions/tilesim fish:fish/vendor_completions.d/tilesim.fish
    zsh:zsh/site-functions/_tilesim)
  string(REGEX MATCH "(.*):((.*)/.*)" entry ${entry})
  # In a relative path, CMake would take bash's file for the target of the same name.
  set(script ${PROJECT_BINARY_DIR}/share/${CMAKE_MATCH_2})
  add_custom_command(
    OUTPUT ${script}
    COMMAND ${CMAKE_COMMAND} -E make_directory share/${CMAKE_MATCH_3}
    COMMAND tilesim completion ${CMAKE_MATCH_1} > ${script}
    DEPENDS tilesim
    VERBATIM)
  list(APPEND completions ${script})
endforeach()
add_custom_target(tilesim_completions DEPENDS ${completions})

tilesim_programs(programs)
add_custom_target(tilesim_installable ALL)
add_dependencies(tilesim_installable ${programs} tilesim_library tilesim_completions)

install(TARGETS ${programs})
install(FILES ${PROJECT_BINARY_DIR}/tilesim-import ${PROJECT_BINARY_DIR}/tilesim-torch TYPE BIN)
install(TARGETS tilesim_library EXPORT tilesim INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY frontend/library/include/ TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ TYPE DATA)
install(FILES LICENSE NOTICE TYPE DOC)

# The library hides what it depends on, so the list of targets is the whole package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilesim)
install(EXPORT tilesim NAMESPACE tilesim:: FILE tilesim-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tilesim-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilesim-config-version.cmake DESTINATION ${package_folder})
