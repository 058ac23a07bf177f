# Installs as a stranger would, with the commands of docs/how-to/install.md.
tilesim_python_test(install.dev install/test_dev.py)

foreach(name cmake pip)
  if(TILESIM_SANITIZE)
    tilesim_disabled_tests(install.${name} "what they build has no sanitizer")
  elseif(name STREQUAL "pip" AND NOT TARGET tilesim_python)
    tilesim_disabled_tests(install.${name} "the Python package is not built")
  else()
    tilesim_python_test(install.${name} install/test_${name}.py)
    set_property(TEST install.${name} APPEND PROPERTY ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
  endif()
endforeach()
# The longest test starts first.
set_tests_properties(install.pip PROPERTIES COST 1000)
