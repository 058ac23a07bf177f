# Fails the build where a file includes a header of a layer that its own may not use. `rules` names the file
# that lists the layers.
cmake_minimum_required(VERSION 3.22)
include(${rules})

foreach(layer IN LISTS layers)
  foreach(file IN LISTS files_${layer})
    set(layer_of_${file} ${layer})
  endforeach()
endforeach()

foreach(layer IN LISTS layers)
  foreach(file IN LISTS files_${layer})
    file(STRINGS ${file} lines REGEX "^ *# *include *[\"<]")
    list(TRANSFORM lines REPLACE "^[^\"<]*[\"<]([^\">]*).*" "\\1")
    foreach(header IN LISTS lines)
      set(other ${layer_of_${header}})
      if(other AND NOT other IN_LIST sees_${layer})
        message(SEND_ERROR "${file} includes ${header}, but ${layer} may not use ${other}; see cmake/Folders.cmake")
      endif()
    endforeach()
  endforeach()
endforeach()
