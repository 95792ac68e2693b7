"""The bundle that checks and times `red` on a machine with a GPU. See docs/gpu.md."""
