# Copies into a wheel the libraries that `program` loads, so that it runs where they are not installed.
# They stay shared and unchanged, as the LGPL of two of them asks. The worker's SimGrid stays the system's,
# since Debian's links code under the GPL.
set(package $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/tilesim)
file(MAKE_DIRECTORY ${package}/lib ${package}/licenses)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_INCLUDE_REGEXES "^lib(csv|fmt|icudata|icuuc|re2|tbb|tomlplusplus)\\." PRE_EXCLUDE_REGEXES ".")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} content)
  file(COPY_FILE ${content} ${package}/lib/${name})
endforeach()

# The terms of those, and of the libraries that are compiled in, where Debian, Fedora or Arch keep them.
function(keep_licence name)
  foreach(path IN LISTS ARGN)
    if(EXISTS ${path})
      file(COPY_FILE ${path} ${package}/licenses/${name})
      return()
    endif()
  endforeach()
  message(WARNING "The licence of ${name} was not found: add it before you pass this wheel on")
endfunction()

foreach(names IN ITEMS boost:libboost-dev cli11:libcli11-dev fmt:libfmt-dev icu:libicu-dev libcsv:libcsv-dev
    re2:libre2-dev ceres:libceres-dev eigen:libeigen3-dev nlohmann-json:nlohmann-json3-dev tbb:libtbb-dev tomlplusplus:libtomlplusplus-dev)
  string(REGEX MATCH "(.*):(.*)" names ${names})
  set(name ${CMAKE_MATCH_1})
  file(GLOB elsewhere /usr/share/licenses/${name}*/*)
  keep_licence(${name} /usr/share/doc/${CMAKE_MATCH_2}/copyright ${elsewhere})
endforeach()
keep_licence(nanobind ${nanobind_licence})
keep_licence(LGPL-2.1 /usr/share/common-licenses/LGPL-2.1 /usr/share/licenses/spdx/LGPL-2.1-or-later.txt)
