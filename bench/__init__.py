"""The benchmark: `red` beside its peers and the machine's limit. See docs/performance.md."""
