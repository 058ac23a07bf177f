"""Times PyTorch's operators and whole models on a GPU, and writes tilesim's measurement format.

It needs only PyTorch and nothing else of tilesim, so the build packs it as `tilesim-torch`, which
`measure --with torch` runs. The `torch-ops` stack describes the kernels that it launches, so a change to
either needs one to the other.
"""
