// Sums of integers over a workgroup of THREADS threads. Two calls need a barrier between them.

shared uint partial_sums[THREADS];

#if SUBGROUPS
// Each sum has a loop of its own. With one loop for both, NVIDIA's driver gave wrong sums in
// tree_select.comp.
uint sum_of_subgroups(uint count) {
    uint sum = 0;
    for (uint n = gl_SubgroupInvocationID; n < count; n += gl_SubgroupSize) sum += partial_sums[n];
    return subgroupAdd(sum);
}
#endif

// The sum of `term` over the threads before this one, by local_index(). `total` is that over all.
uint exclusive_sum(uint term, out uint total) {
#if SUBGROUPS
    uint subgroup_total = subgroupAdd(term);
    if (subgroupElect()) partial_sums[gl_SubgroupID] = subgroup_total;
    barrier();
    total = sum_of_subgroups(THREADS / gl_SubgroupSize);
    return sum_of_subgroups(gl_SubgroupID) + subgroupExclusiveAdd(term);
#else
    uint thread = local_index(), through = term;
    for (uint gap = 1; gap < THREADS; gap *= 2) {
        partial_sums[thread] = through;
        barrier();
        if (thread >= gap) through += partial_sums[thread - gap];
        barrier();
    }
    partial_sums[thread] = through;
    barrier();
    total = partial_sums[THREADS - 1];
    return through - term;
#endif
}

uint exclusive_sum(uint term) {
    uint total;
    return exclusive_sum(term, total);
}

uint workgroup_sum(uint term) {
    uint total;
    exclusive_sum(term, total);
    return total;
}
