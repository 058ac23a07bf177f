tilesim_layer(op_interface FOLDER interface UNITY USES tilesim_graph tilesim_stack nlohmann_json::nlohmann_json)

# tilesim_operator(FOLDER [USES folders...]). The folder defines `void tilesim::add_FOLDER(OpTypes&)`.
macro(tilesim_operator folder)
  cmake_parse_arguments(op "" "" "USES" ${ARGN})
  list(TRANSFORM op_USES PREPEND tilesim_op_)
  tilesim_layer(op_${folder} FOLDER ${folder} UNITY USES tilesim_op_interface ${op_USES})
  list(APPEND tilesim_operators tilesim_op_${folder})
  string(APPEND listed "OPERATORS_OF(${folder});\n")
endmacro()

tilesim_operator(gemm USES rows)
tilesim_operator(attention USES gemm)
tilesim_operator(moe USES gemm collective)
tilesim_operator(declared)
tilesim_operator(rows)
tilesim_operator(collective)
tilesim_operator(conv1d)

tilesim_layer(ops FOLDER registry USES tilesim_op_interface PRIVATE ${tilesim_operators})
file(CONFIGURE OUTPUT operators.inc CONTENT "${listed}")
target_include_directories(tilesim_ops PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set(tilesim_operators ${tilesim_operators} PARENT_SCOPE)
