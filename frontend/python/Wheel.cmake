# What a wheel holds beside the package's sources, and the progress that its build shows.
set(parts unit_kernels unit_support unit_steps unit_setup unit_studies unit_frontend python)
list(LENGTH parts count)
foreach(part IN LISTS parts)
  string(REPLACE unit_ "" name ${part})
  set_property(TARGET tilesim_${part} PROPERTY
    RULE_LAUNCH_COMPILE "sh \"${PROJECT_SOURCE_DIR}/cmake/announce.sh\" '${name}, one of ${count} parts'")
endforeach()

set_target_properties(tilesim_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
# An RPATH, unlike a RUNPATH, also finds the libraries that the bundled ones load.
set_property(TARGET tilesim_python ${programs} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
install(TARGETS tilesim_python LIBRARY DESTINATION tilesim COMPONENT python)
install(TARGETS ${programs} RUNTIME DESTINATION tilesim/bin COMPONENT python)
install(FILES ${PROJECT_BINARY_DIR}/tilesim-import ${PROJECT_BINARY_DIR}/tilesim-torch DESTINATION tilesim/bin COMPONENT python)
install(FILES _tilesim_command.py DESTINATION . COMPONENT python)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION ${SKBUILD_DATA_DIR}/share COMPONENT python)

install(CODE "
  set(program \"$<TARGET_FILE:tilesim>\")
  set(nanobind_licence \"${nanobind_DIR}/../../nanobind-${nanobind_VERSION}.dist-info/licenses/LICENSE\")
  include(\"${CMAKE_CURRENT_SOURCE_DIR}/Bundle.cmake\")" COMPONENT python)
