"""What a run says when stderr is not a terminal, and what it logs."""

import io
import re

import pytest
from mrjob.logs.counters import _format_counters

from mrlite import events
from mrlite.report import make_listener, summary, watcher, words
from tests.cases import Count
from tests.report.jobs import OUTPUT, TEXT, histogram
from tests.support import run_script

COUNTERS = "Counters: 1\n\ttext\n\t\tlines=3\n"


def test_a_few_plain_lines_and_only_data_on_stdout(tmp_path, runner):
    done = run_script(*histogram(tmp_path), *runner, cwd=tmp_path)
    said = done.stderr.decode()
    assert done.stdout == OUTPUT
    assert said.startswith("Running step 1 of 2: split > total > by_count\nRunning step 2 of 2")
    assert re.search(rf"1 split > total > by_count +3 +{len(TEXT)} B +4 +4 +16 B +[\d.]+ m?s", said)
    assert COUNTERS in said
    assert len(said.splitlines()) == 10 and "\x1b" not in said and "\r" not in said


@pytest.mark.parametrize("preamble", ["", "import logging; logging.basicConfig(level='INFO')"])
def test_quiet_prints_nothing_but_errors(tmp_path, preamble):
    text = TEXT + "!self.set_status('busy')\n"
    done = run_script(*histogram(tmp_path, text, preamble=preamble), "-q", cwd=tmp_path)
    assert (done.stdout, done.stderr) == (OUTPUT, b"")
    done = run_script(*histogram(tmp_path, "!1/0\n", preamble=preamble), "-q", cwd=tmp_path, code=1)
    assert done.stderr.startswith(b"Step 1 of 2 failed") and b"ZeroDivisionError" in done.stderr


def test_with_logging_set_up_nothing_comes_twice_and_a_log_file_has_it_all(tmp_path):
    handlers = "[logging.StreamHandler(), logging.FileHandler('log')]"
    preamble = f"import logging; logging.basicConfig(level='INFO', handlers={handlers})"
    said = run_script(*histogram(tmp_path, preamble=preamble), cwd=tmp_path).stderr.decode()
    for text in said, (tmp_path / "log").read_text():
        assert [text.count(each) for each in ("Running step 1", COUNTERS, "Done in")] == [1, 1, 1]


@pytest.mark.parametrize(("set_up", "times"), [("", 0), ("Histogram.set_up_logging()", 1)])
def test_a_driver_hears_of_steps_and_counters_once_it_sets_up_logging(tmp_path, set_up, times):
    histogram(tmp_path)
    driver = (
        f"import logging\nfrom job import Histogram\n{set_up}\n"
        "with Histogram(['in.txt', '--no-conf']).make_runner() as runner: runner.run()"
    )
    said = run_script("-c", driver, cwd=tmp_path).stderr.decode()
    assert (said.count("Running step 2 of 2"), said.count(COUNTERS)) == (times, times)
    assert bool(said) == bool(times)


def test_counters_are_printed_as_mrjob_prints_them():
    counters = {"b": {"z": 1, "y y": -20000}, "a": {"é": 0}}
    assert summary.counters(counters) == _format_counters(counters)


def test_users_text_cannot_drive_the_terminal(tmp_path):
    line = "!h = HOSTILE; self.set_status(h); self.increment_counter(h, h); raise OSError(h)"
    said = run_script(*histogram(tmp_path, line), cwd=tmp_path, code=1).stderr.decode()
    assert said.count(r"[bold]\x1b[2J\x1b]0;x\x07") == 4
    assert "\x1b" not in said and "\x07" not in said


def test_a_flood_of_statuses_is_thinned_but_keeps_its_start_and_end(tmp_path, runner):
    line = "!for n in range(50_000): self.set_status(f'at {n}')"
    said = run_script(*histogram(tmp_path, line), "-v", *runner, cwd=tmp_path).stderr.decode()
    shown = list(map(int, re.findall(r"Status: at (\d+)", said)))
    assert shown[:100] == list(range(100)) and shown[-1] == 49_999
    assert shown == sorted(set(shown)) and len(shown) < 10_000


def test_task_mode_loads_no_display_and_a_short_run_nothing_heavy(tmp_path):
    def loaded(*args):
        done = run_script("-X", "importtime", *histogram(tmp_path), *args, cwd=tmp_path)
        return set(re.findall(r"\| +(\S+)$", done.stderr.decode(), re.MULTILINE))

    assert "mrlite.report.watcher" in (whole := loaded())
    assert not whole & {"jinja2", "logging", "click", "cProfile"}
    assert not [name for name in loaded("--mapper") if name.startswith("mrlite.report.")]


def tell(runner, *middle, **options):
    stderr = io.BytesIO()
    listen = make_listener(stderr, show=True, **options)
    outline = events.StageOutline(0, "work", (), False, "")
    for event in events.RunStarted("key", runner, (outline,)), *middle, events.RunFinished(None):
        listen(event)
    return stderr.getvalue().decode()


def a_round(number):
    stats = events.TaskStats(records_in=10)
    return [
        events.StageStarted(0, "work"),
        events.PhaseStarted("map", 2),
        events.TaskProgress("map", 0, 1000, 0.5),
        events.Status(f"round {number}"),
        events.Note("topic", f"note {number}"),
        events.TaskFinished("map", 0, 0, 1, stats, {}),
        events.StageFinished(0, {"g": {"n": 1}}),
    ]


def test_a_loop_is_told_once_with_its_totals():
    said = tell("local", *(event for number in range(50) for event in a_round(number)))
    assert re.search(r"1 work x50 +500 ", said) and "\t\tn=50\n" in said
    assert re.findall("note.*|Status.*", said) == ["Status: round 0", "note 0"]
    assert len(said.splitlines()) == 9


@pytest.mark.parametrize(("runner", "tips"), [("inline", 1), ("local", 0)])
def test_a_long_run_tells_its_progress_and_inline_mentions_local(monkeypatch, runner, tips):
    assert "-r local" not in tell(runner, *a_round(0))
    monkeypatch.setattr(watcher, "LONG_INLINE_SECONDS", -1)
    monkeypatch.setattr(watcher, "SECONDS_BETWEEN_LINES", 0)
    said = tell(runner, *a_round(0))
    assert said.count("-r local") == tips
    assert re.search(r"step 1: map 25%  \S+ \w+/s  \d+ s left", said)


def test_a_session_tells_a_plan_that_it_repeats_in_one_line():
    stderr = io.BytesIO()
    listen = make_listener(stderr, show=True)
    for title in "round", "round", "round", "write":
        profile = {("job.py", 1, "work"): (1, 1, 1.0, 1.0, {})}
        listen(events.RunStarted("key", "local", (events.StageOutline(0, title, (), False, ""),)))
        listen(events.StageStarted(0, title))
        listen(events.TaskFinished("map", 0, 0, 1, events.TaskStats(profile=profile), {}))
        listen(events.StageFinished(0, {}))
        listen(events.RunFinished(None))
    said = stderr.getvalue().decode()
    assert re.search(
        r"Done in.*\nRun 2 done in.*\nRun 3 done in.*\nRunning step 1 of 1: write", said
    )
    assert "Profile of all tasks of 4 runs: 4.00 s" in said


def test_verbose_lists_the_tasks():
    assert "map task 0: 10 records in, 0 out, 1.00 s" in tell("local", *a_round(0), verbose=True)


def test_amounts_at_the_edges_of_their_units():
    assert list(map(words.size, [0, 999, 1000, 999_600, 5e15])) == [
        *("0 B", "999 B", "1.0 kB", "1.0 MB", "5000 TB")
    ]
    assert list(map(words.duration, [9.999, 59.99, 3600])) == ["10.0 s", "1 m 00 s", "1 h 00 m"]
    assert [words.percent(n, 10**6) for n in (0, 1, 10**6 - 1)] == ["0.0%", "<0.1%", ">99.9%"]


def test_a_sandboxed_job_says_nothing_on_the_real_stderr(capfd):
    job = Count(["--no-conf"]).sandbox(stdin=io.BytesIO(b"a\n"))
    job.run_job()
    assert b"Running step 1" in job.stderr.getvalue()
    assert capfd.readouterr() == ("", "")
