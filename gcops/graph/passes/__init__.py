"""Rewrites that make a graph cheaper and keep its meaning."""

from gcops.graph.ir import Graph
from gcops.graph.passes.affine import fold_affine_into_convolutions
from gcops.graph.passes.dead_nodes import remove_dead_nodes
from gcops.graph.passes.fusion import fuse_chains, fuse_epilogues, make_expressions
from gcops.graph.passes.patterns import recognise_patterns
from gcops.graph.passes.precision import use_half_precision


def optimize(graph: Graph, half_precision: bool) -> None:
    passes = [recognise_patterns, fold_affine_into_convolutions, make_expressions]
    passes += [use_half_precision] * half_precision + [fuse_chains, fuse_epilogues]
    remove_dead_nodes(graph)
    for rewrite in passes:
        rewrite(graph)
        remove_dead_nodes(graph)
