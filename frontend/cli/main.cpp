#include "frontend/cli/commands.hpp"

int main(int argc, char** argv) { return tilesim::cli::main(argc, argv); }
