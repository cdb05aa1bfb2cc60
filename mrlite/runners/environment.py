"""The variables that Hadoop would give a task, for tasks that run elsewhere."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from mrlite.files.split import Split
from mrlite.plan.stages import Stage
from mrlite.runners.engine import stage_jobconf
from mrlite.runners.uploads import Upload
from mrlite.runners.workspace import Workspace
from mrlite.task.jobconf import holders, to_environment


class StageEnvironment(NamedTuple):
    job_key: str
    jobconf: Mapping[str, str]
    cmdenv: Mapping[str, str]
    hadoop_version: str | None
    uploads: tuple[Upload, ...]

    @classmethod
    def of(cls, workspace: Workspace, stage: Stage, output_directory: str) -> "StageEnvironment":
        options = workspace.options
        cmdenv = {
            name: value + os.pathsep + os.environ[name]
            if name.endswith("PATH") and os.environ.get(name)
            else value
            for name, value in options.cmdenv.items()
        }
        jobconf = stage_jobconf(options, stage) | {"mapreduce.task.output.dir": output_directory}
        uploads = tuple(workspace.uploads())
        return cls(workspace.job_key, jobconf, cmdenv, options.hadoop_version, uploads)

    def variables(self, number: int, directory: str, split: Split | None = None) -> dict[str, str]:
        """For a mapper's split, or with none, for a reducer."""
        facts: dict[str, object] = {
            "job.id": self.job_key,
            "job.local.dir": directory,
            "task.ismap": split is not None,
        }
        for plural, is_file in ("files", True), ("archives", False):
            some = [upload for upload in self.uploads if (upload.kind == "file") == is_file]
            facts[f"job.cache.{plural}"] = ",".join(f"{each.path}#{each.name}" for each in some)
            paths = (os.path.join(directory, each.name) for each in some)
            facts[f"job.cache.local.{plural}"] = ",".join(paths)
        jobconf = {**self.jobconf, **{f"mapreduce.{name}": fact for name, fact in facts.items()}}
        shared = to_environment(jobconf, self.hadoop_version)
        return shared | dict(self.cmdenv) | self.own_variables(number, split)

    def own_variables(self, number: int, split: Split | None) -> dict[str, str]:
        """Those that differ between the splits of a process."""
        task = f"{self.job_key}_{'mapper' if split else 'reducer'}_{number:05d}"
        facts: dict[str, object] = {
            "task.id": f"task_{task}",
            "task.attempt.id": f"attempt_{task}_0",
            "task.partition": number,
        }
        if split:
            facts["map.input.file"] = split.file.uri
            facts["map.input.start"] = split.start
            facts["map.input.length"] = split.size
        return {
            variable: self.cmdenv.get(variable, str(fact))
            for name, fact in facts.items()
            for variable in holders(f"mapreduce.{name}", self.hadoop_version)
        }


@contextmanager
def inside(directory: str) -> Iterator[None]:
    """Enters a task's directory. The directory, the environment and ``sys.path`` come back."""
    import sys

    here, environment, path = os.getcwd(), dict(os.environ), sys.path[:]
    sys.path[:] = [*map(os.path.abspath, path), directory]
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir(here)
        sys.path[:] = path
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(
            item for item in environment.items() if os.environ.get(item[0]) != item[1]
        )
