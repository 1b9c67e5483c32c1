"""Rewrites that make a graph cheaper and keep its meaning."""

from gcops.core.capabilities import Capabilities
from gcops.graph.ir import Graph
from gcops.graph.passes.dead_nodes import remove_dead_nodes


def optimize(graph: Graph, capabilities: Capabilities) -> None:
    remove_dead_nodes(graph)
