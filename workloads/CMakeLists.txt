tilesim_layer(graph FOLDER graph UNITY USES tilesim_support)

tilesim_layer(stack FOLDER stack UNITY USES tilesim_kernel)
tilesim_embed(stack stack_catalog stack stack/presets)
tilesim_embed(stack fitted_stack_catalog "fitted stack" stack/fitted)

add_subdirectory(ops)

# Only models see every operator's own header. The rest go through the interface.
tilesim_layer(models FOLDER models UNITY USES tilesim_ops ${tilesim_operators}
  PRIVATE nlohmann_json::nlohmann_json ${RE2_LIBRARY})
tilesim_embed(models model_catalog model models/presets)
tilesim_embed(models family_catalog "model family" models/families)

tilesim_layer(passes FOLDER passes UNITY USES tilesim_op_interface PRIVATE tilesim_op_collective tilesim_op_training)
tilesim_layer(files FOLDER files UNITY COLD USES tilesim_ops)
tilesim_layer(compile FOLDER compile UNITY USES tilesim_passes tilesim_machine PRIVATE tilesim_ops)
tilesim_layer(run FOLDER run UNITY USES tilesim_compile tilesim_models tilesim_files)
