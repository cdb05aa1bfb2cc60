"""A workload as a flow, with the switches of job.py."""

from functools import partial

import workloads

from mrlite import flow

PAIR = ["key", "value"]


def first_pairs(session, workload):
    mapper, source = workload.steps[0].mapper, session.input()
    if workload.reads == "text":
        return session.read_text(source).flat_map(partial(mapper, None), PAIR, on="line")
    rows = (session.read_csv if workload.reads == "csv" else session.read_jsonl)(source)
    return rows.flat_map(lambda row: mapper(None, row._asdict()), PAIR)


def reduced(pairs, step, sort_values):
    def in_order(key, values):
        return step.reducer(key, sorted(values))

    if step.merge:
        return pairs.group_by("key").aggregate(value=flow.sum("value"))
    if step.reducer:
        reducer = in_order if sort_values else step.reducer
        results = pairs.group_by("key").apply(reducer, ["new_key", "value"], values="value")
        return results.select(key="new_key", value="value")
    return pairs


if __name__ == "__main__":
    with flow.script(workload="word count") as session:
        workload = workloads.named(session.args.workload)
        pairs = reduced(first_pairs(session, workload), workload.steps[0], workload.sort_values)
        for step in workload.steps[1:]:
            pairs = reduced(pairs.flat_map(step.mapper, PAIR, on=PAIR), step, workload.sort_values)
        pairs.map(workloads.as_line, "line").write_text()
