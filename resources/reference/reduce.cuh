// The job for reductions and scans. Each row is cut into chunks. A first pass tallies every chunk but the last; the
// second merges the tallies before a chunk, and goes on through it.

struct ReduceJob {
    enum class Pass { Tallies, Totals, Prefixes };
    Pass pass;
    Fold fold;
    Planes operand;
    Planes result;
    Walk rows;  ///< The operand, then the result.
    Walk terms; ///< It walks the same two along a row.
    long long rowCount;
    long long termCount;
    long long chunkTerms;
    unsigned long long tallies; ///< Tally[chunk][row].
};

template <class Element>
PORTABLE void runChunk(const ReduceJob& job, long long row, long long chunk) {
    Tally* tallies = pointerTo<Tally>(job.tallies);
    Tally tally = {};
    for (long long earlier = 0; earlier < chunk && job.pass != ReduceJob::Pass::Tallies; ++earlier)
        merge(job.fold, tally, tallies[earlier * job.rowCount + row]);

    const Cursor start = seek(job.rows, row);
    const long long limit = lesser((chunk + 1) * job.chunkTerms, job.termCount);
    for (Cursor term = seek(job.terms, chunk * job.chunkTerms); term.index < limit; advance(job.terms, term, 1)) {
        include(job.fold, tally, load<Element>(job.operand, start.at[0] + term.at[0]));
        if (job.pass == ReduceJob::Pass::Prefixes)
            storeTotal(job.fold, tally, job.result, start.at[1] + term.at[1]);
    }
    if (job.pass == ReduceJob::Pass::Tallies)
        tallies[chunk * job.rowCount + row] = tally;
    if (job.pass == ReduceJob::Pass::Totals)
        storeTotal(job.fold, tally, job.result, start.at[1]);
}

/// An item is a chunk of a row; for Totals, a row.
PORTABLE void run(const ReduceJob& job, Items items) {
    for (long long item = items.first; item < items.limit; item += items.step) {
        const long long row = item % job.rowCount;
        const long long chunk =
            job.pass == ReduceJob::Pass::Totals ? (job.termCount - 1) / job.chunkTerms : item / job.rowCount;
        isWhole(job.fold.operation.type) ? runChunk<Whole>(job, row, chunk) : runChunk<Real>(job, row, chunk);
    }
}
