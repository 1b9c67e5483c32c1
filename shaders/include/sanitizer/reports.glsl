// Findings and printed values, which gcops/sanitizer/reports.py reads after the dispatch.
//
// An invocation keeps its first finding in registers, and reports it when it ends. That keeps each
// check small, and what follows a fault is mostly its consequence.

// In the order of Kind in gcops/sanitizer/sites.py.
const uint ENDLESS_LOOP = 0;
const uint OUT_OF_BOUNDS = 1;
const uint UNDEFINED_ARITHMETIC = 2;
const uint DIVERGENT_BARRIER = 3;
const uint RACE = 4;
const uint UNINITIALIZED = 5;

// A site is a checked instruction.
const uint NO_SITE = 0;
const uint TOO_LARGE_SITE = 1;

// Host memory of the thread that submitted the dispatch. Its first word is for report_fault().
layout(binding = 0) buffer Reports { uint reports[]; };

const uint FINDING_WORDS = 1;  // counters of the words that have been claimed
const uint PRINTED_WORDS = 2;
const uint FIRST_FINDING = 4;
const uint FIRST_PRINTED = 4096;
const uint REPORT_WORDS = 65536;
const uint HEAD_WORDS = 6;  // of a record

uint finding_site;
uvec4 finding_details;

void find_if(bool is_fault, uint kind, uint site, uvec4 details) {
    if ((CHECKED >> kind & 1) != 0 && is_fault && finding_site == NO_SITE) {
        finding_site = site;
        finding_details = details;
    }
}

// Returns where the record's own `words` go, or 0 if there is no room. A tag of 0 marks the end.
uint begin_record(uint counter, uint first, uint end, uint site, uint words) {
    if (atomicAdd(reports[counter], 0) > end - first) return 0;  // so that it never wraps around
    uint at = first + atomicAdd(reports[counter], HEAD_WORDS + words);
    if (at + HEAD_WORDS + words > end) {
        if (at < end) reports[at] = 0;
        return 0;
    }
    reports[at] = header[TAG];
    reports[at + 1] = site;
    reports[at + 2] = group_number();
    reports[at + 3] = gl_LocalInvocationIndex;
    reports[at + 4] = gl_NumWorkGroups.x;
    reports[at + 5] = gl_NumWorkGroups.y;
    return at + HEAD_WORDS;
}

uint begin_print(const uint site, const uint words) {
    return begin_record(PRINTED_WORDS, FIRST_PRINTED, REPORT_WORDS, site, words);
}

void put_printed(const uint record, const uint number, const uint word) {
    if (record != 0) reports[record + number] = word;
}

void finish() {
    uint site = finding_site == NO_SITE && is_too_large ? TOO_LARGE_SITE : finding_site;
    if (site == NO_SITE || atomicExchange(shadow[site % SITE_FLAGS], site) == site) return;
    uint at = begin_record(FINDING_WORDS, FIRST_FINDING, FIRST_PRINTED, site, 4);
    if (at == 0) return;
    [[unroll]] for (uint n = 0; n < 4; ++n) reports[at + n] = finding_details[n];
}
