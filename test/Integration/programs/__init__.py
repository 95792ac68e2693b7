"""Random valid modules, as front ends and people write them."""

from programs.program import Program

__all__ = ["Program"]
