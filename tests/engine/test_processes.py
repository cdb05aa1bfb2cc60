"""How many tasks there are, and what each one's process is like."""

import json
import os
import sys
import threading

import pytest

from mrlite import MRJob, MRStep, Repeat
from mrlite.errors import StepFailedException
from tests.cases import COUNTS, TEXT, Count, GrandTotal
from tests.support import JOBS, RUNNERS, run_job, run_script, write_script


class Where(MRJob):
    def mapper_final(self):
        yield os.getpid(), os.environ["mapreduce_task_partition"]

    def mapper(self, _, line):
        pass


class Hello(Count):
    def reducer_init(self):
        yield "hello", 0


class Quiet(Count):
    def reducer_init(self):
        self.increment_counter("tasks", "reducers")


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text").write_bytes(TEXT)
    return tmp_path / "text"


def test_inline_maps_each_file_once_in_this_process(text):
    assert run_job(Where, [text, text])[0] == [(os.getpid(), "0"), (os.getpid(), "1")]


@pytest.mark.parametrize("name", ["local", "spawned", "pipes"])
def test_each_split_gets_a_new_process(name, text):
    records = run_job(Where, [text, *RUNNERS[name], "--split-size", len(TEXT) // 3 + 1])[0]
    assert [number for _, number in records] == ["0", "1", "2"]
    assert len({pid for pid, _ in records} - {os.getpid()}) == 3


def test_many_small_files_share_processes_but_not_job_instances(tmp_path):
    for number in range(200):
        (tmp_path / str(number)).write_text("x\n")
    records = run_job(Where, [tmp_path, "-r", "local"])[0]
    assert [number for _, number in records] == list(map(str, range(200)))
    assert len({pid for pid, _ in records}) < 10


def test_a_reducer_that_gives_output_for_each_task_has_one_task(runner, text):
    args = [text, *runner, "--split-size", "1K"]
    assert run_job(GrandTotal, args)[0] == [("words", COUNTS.total())]
    assert run_job(Hello, args)[0].count(("hello", 0)) == 1


def test_other_reducers_run_side_by_side(text):
    counters = run_job(Quiet, [text, *RUNNERS["local"], "--split-size", "1K"])[1]
    assert counters[0]["tasks"]["reducers"] > 1


@pytest.mark.parametrize("name", ["mapreduce.job.reduces", "mapred.reduce.tasks"])
def test_the_reducer_count_can_be_set(name, runner, text):
    totals = [total for _, total in run_job(GrandTotal, [text, *runner, "-D", f"{name}=3"])[0]]
    assert len(totals) == 3 and sum(totals) == COUNTS.total() and max(totals) < sum(totals)


def test_local_needs_neither_fork_nor_sh_nor_sort(text, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; del os.fork; print('noise')")
    bare = {"PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    script = JOBS / "word_count.py"
    done = run_script(script, text, "-r", "local", "--split-size", "1K", env=bare)
    assert done.stdout.replace(b"noise\n", b"") == run_script(script, text).stdout


def test_a_driver_with_threads_is_not_forked(text, monkeypatch):
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("forked"))
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert dict(run_job(Count, [text, "-r", "local"])[0]) == COUNTS
    finally:
        done.set()
        thread.join()


def test_the_driver_code_runs_once(runner, tmp_path):
    source = """
        from mrlite import MRJob

        class Job(MRJob):
            def mapper(self, _, line):
                yield line, FACTOR * int(line)

        if __name__ == "__main__":
            with open(__file__ + ".log", "a") as log:
                log.write("ran ")
            FACTOR = 3
            Job.run()
            print("done")
    """
    done = run_script(write_script(tmp_path, source), *runner, stdin=b"2\n")
    assert done.stdout == b'"2"\t6\ndone\n'
    assert (tmp_path / "job.py.log").read_text() == "ran "


def test_files_that_the_job_holds_open_behave_as_in_a_new_interpreter(tmp_path):
    source = """
        from mrlite import MRJob
        side = open(__file__)
        log = open(__file__ + ".log", "a")
        log.write("imported ")

        class Job(MRJob):
            def mapper(self, _, line):
                log.write("mapped ")
                self.own = open(f"{__file__}.{line}", "w")
                self.own.write("left open")
                yield line, len(side.read())

        Job.run()
    """
    script = write_script(tmp_path, source)
    done = run_script(script, "-r", "local", "--split-size", "2", stdin=b"a\nb\n")
    size = script.stat().st_size
    assert done.stdout == f'"a"\t{size}\n"b"\t{size}\n'.encode()
    assert (tmp_path / "job.py.log").read_text() == "imported mapped mapped "
    assert (tmp_path / "job.py.a").read_text() == "left open"


def test_forked_tasks_draw_different_random_numbers(tmp_path):
    source = """
        import random, numpy.random
        from mrlite import MRJob

        class Job(MRJob):
            def mapper(self, _, line):
                yield random.random(), numpy.random.random()

        Job.run()
    """
    done = run_script(
        write_script(tmp_path, source), "-r", "local", "--split-size", "2", stdin=b"a\nb\n"
    )
    assert len(set(done.stdout.split())) == 4


@pytest.mark.parametrize("how", [["-r", "local"], ["--pipes"]])
def test_setup_cmdenv_and_python_bin_come_before_the_import(how, tmp_path):
    source = """
        import os, sys
        from mrlite import MRJob
        SEEN = [os.environ.get("A"), os.environ.get("B"), sys.flags.no_site]

        class Job(MRJob):
            def mapper(self, _, line):
                yield line, SEEN

        if __name__ == "__main__":
            Job.run()
    """
    (tmp_path / "b.txt").write_text("from a file")
    switches = ["--cmdenv", "A=a b", "--setup", "echo noise; export B=$(cat b.txt#)"]
    switches += ["--python-bin", f"{sys.executable} -S"]
    done = run_script(write_script(tmp_path, source), *how, *switches, stdin=b"x\n", cwd=tmp_path)
    assert json.loads(done.stdout.split(b"\t")[1]) == ["a b", "from a file", 1]


def test_many_cores_need_few_open_files(tmp_path):
    """Two for each core and a few more, however many tasks end at once."""
    import resource

    (tmp_path / "in").write_text("".join(f"{n}\n" for n in range(30_000)))
    done = run_script(
        JOBS / "word_count.py",
        *[tmp_path / "in", "-r", "local", "--num-cores", "64", "--split-size", "1K"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (170, 170)),
    )
    assert done.stdout.count(b"\t1\n") == 30_000


@pytest.mark.parametrize("name", ["spawned", "pipes"])
def test_code_sent_by_value_keeps_its_place_in_tracebacks(name, text):
    class Local(MRJob):
        def mapper(self, _, line):
            yield line, 1 / 0

    with pytest.raises(StepFailedException) as failure:
        run_job(Local, [text, *RUNNERS[name]])
    assert f'File "{__file__}"' in str(failure.value) and "yield line, 1 / 0" in str(failure.value)


class ByFileInCombiner(Count):
    def combiner(self, word, counts):
        yield os.environ["mapreduce_map_input_file"].rpartition("/")[2], sum(counts)


def test_a_combiner_that_asks_for_its_file_gets_one_file_at_a_time(tmp_path):
    for number in range(100):
        (tmp_path / str(number)).write_text("x x\n")
    assert dict(run_job(ByFileInCombiner, [tmp_path])[0]) == {str(n): 2 for n in range(100)}


@pytest.mark.parametrize("mode", ["rb", "r", "a"])
def test_the_driver_may_close_a_file_between_steps(mode, tmp_path):
    (tmp_path / "notes").touch()
    with open(tmp_path / "notes", mode) as notes:

        class Job(MRJob):
            def steps(self):
                step = MRStep(mapper=lambda _, line: [(None, line + "!")])
                return [Repeat(step, until=lambda _: notes.close(), max_rounds=2)]

        assert run_job(Job, RUNNERS["local"], b"a")[0] == [(None, "a!!")]
