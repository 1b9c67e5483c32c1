"""Rewrites that make a graph cheaper and keep its meaning. docs/passes.md describes them."""

from gcops.core.capabilities import Capabilities
from gcops.graph.ir import Graph
from gcops.graph.passes.affine import fold_affine_into_convolutions
from gcops.graph.passes.attention import fold_attention_scales, recognise_attention
from gcops.graph.passes.common_subexpressions import merge_common_subexpressions
from gcops.graph.passes.dead_nodes import remove_dead_nodes
from gcops.graph.passes.decomposition import decompose_composites
from gcops.graph.passes.expressions import make_expressions
from gcops.graph.passes.fusion import fuse_chains, fuse_epilogues
from gcops.graph.passes.gelu import recognise_gelu
from gcops.graph.passes.gemv_fusion import fuse_norms_into_gemvs, pair_gemvs
from gcops.graph.passes.hoisting import hoist_above_views
from gcops.graph.passes.integer_products import scale_integer_products
from gcops.graph.passes.nibbles import keep_nibbles_packed
from gcops.graph.passes.norm_casts import fuse_casts_into_norms
from gcops.graph.passes.norms import recognise_norms
from gcops.graph.passes.options import Options
from gcops.graph.passes.precision import use_half_precision
from gcops.graph.passes.product_norms import fuse_norms_into_products
from gcops.graph.passes.projections import merge_projections
from gcops.graph.passes.quantized_weights import keep_weights_quantized
from gcops.graph.passes.row_gathers import gather_rearranged_rows
from gcops.graph.passes.sliced_work import compute_only_sliced_parts
from gcops.graph.passes.statistics import keep_statistics_in_float32
from gcops.graph.passes.tied_weights import share_tied_weights


def optimize(graph: Graph, device: Capabilities, options: Options) -> None:
    remove_dead_nodes(graph)
    merge_common_subexpressions(graph)
    recognise_norms(graph, options)
    recognise_gelu(graph, options)
    recognise_attention(graph, options)
    keep_weights_quantized(graph)
    decompose_composites(graph, device)
    scale_integer_products(graph, device)
    fold_affine_into_convolutions(graph, options)
    make_expressions(graph, options)
    if not options.like_eager:
        keep_statistics_in_float32(graph)
    if options.half_precision:
        use_half_precision(graph, options)
    share_tied_weights(graph)
    fold_attention_scales(graph)
    keep_nibbles_packed(graph)
    if not options.like_eager:
        fuse_casts_into_norms(graph)
    gather_rearranged_rows(graph)
    hoist_above_views(graph)
    fuse_chains(graph)
    fuse_epilogues(graph, options)
    if not options.repeatable:
        compute_only_sliced_parts(graph)
    merge_projections(graph, options)
    pair_gemvs(graph, device, options)
    fuse_norms_into_gemvs(graph, device, options)
    if not options.repeatable:
        fuse_norms_into_products(graph, device)
