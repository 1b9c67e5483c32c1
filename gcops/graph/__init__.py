"""Graphs: tracing, folding, passes, and compiled programs."""

from gcops.graph.folding import NOT_CHANGED, fold, register_folding

__all__ = ["NOT_CHANGED", "fold", "register_folding"]
