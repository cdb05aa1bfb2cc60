"""A workload of one step as a local flow: WORKLOAD INPUT OUTPUT."""

import sys
from functools import partial
from operator import itemgetter

import workloads

from mrlite import flow


def main(name, source, output):
    (step,) = workloads.named(name).steps

    def reduced(key, rows):
        return ((value,) for _, value in step.reducer(key, map(itemgetter(1), rows)))

    with flow.Session("local", num_cores=2, conf_paths=[]) as session:
        lines = session.read_text(source)
        pairs = lines.flat_map(partial(step.mapper, None), ["key", "value"], on="line")
        if step.merge:
            pairs = pairs.group_by("key").aggregate(value=flow.sum("value"))
        elif step.reducer:
            pairs = pairs.group_by("key").apply(reduced, ["value"])
        pairs.map(workloads.as_line, "line").write_text(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
