tilesim_layer(harness FOLDER harness USES tilesim_run)
tilesim_layer(validate USES tilesim_harness PRIVATE TBB::tbb PkgConfig::NLopt)
