// An evaluation marks its requests, so that any proxy which they reach gives it a run and keeps its budget.

export const EVALUATION_HEADER = "x-respool-evaluation";
