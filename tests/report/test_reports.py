"""``--report`` and ``--profile``, as JSON and in a real browser."""

import io
import json
import os
import re
import shutil

import pytest

from mrlite import events
from mrlite.report import layout, make_listener
from tests.report.jobs import HOSTILE, OUTPUT, TEXT, histogram
from tests.support import run_script, write_script

BOTH = "--report", "r.html", "--report", "r.json"
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def facts(directory):
    (run,) = json.loads((directory / "r.json").read_text())["runs"]
    return run


def test_json_has_the_runs_facts(tmp_path, runner):
    done = run_script(*histogram(tmp_path), *runner, "--report", "r.json", "-q", cwd=tmp_path)
    assert done.stdout == OUTPUT
    run = facts(tmp_path)
    first, second = run["steps"]
    assert (run["status"], run["error"]) == ("done", None)
    expected = {"records_in": 3, "bytes_in": len(TEXT), "combiner_in": 7, "combiner_out": 4}
    expected |= {"records_shuffled": 4, "records_out": 4, "counters": {"text": {"lines": 3}}}
    assert {name: first[name] for name in expected} == expected
    assert [step["inputs"][0]["from"] for step in run["steps"]] == [["in.txt"], [1]]
    assert (second["records_in"], second["bytes_in"]) == (4, first["bytes_out"])
    assert (second["records_out"], second["bytes_out"]) == (3, len(OUTPUT))
    assert second["largest_keys"][0] == {"key": "1", "values": 2}
    tasks = first["tasks"] + second["tasks"]
    assert {task["phase"] for task in tasks} == {"map", "reduce"}
    assert all(0 <= task["start"] <= task["end"] <= run["seconds"] for task in tasks)


@pytest.mark.parametrize("protocol", ["JSON", "Repr", "Pickle"])
@pytest.mark.parametrize("hook", ["", "def combiner_init(self): pass", "SORT_VALUES = True"])
def test_records_are_counted_once_on_each_way_through_a_combiner(tmp_path, protocol, hook):
    script = f"""
        from mrlite import MRJob, protocol

        class Job(MRJob):
            INTERNAL_PROTOCOL = protocol.{protocol}Protocol
            {hook}

            def mapper(self, _, line):
                yield line, 1

            def combiner(self, key, counts):
                yield key, sum(counts)

            def reducer(self, key, counts):
                yield from ((key, sum(counts)), (key, 0))

        Job.run()
    """
    (tmp_path / "in.txt").write_text("a\nb\na\nc\na\n")
    run_script(write_script(tmp_path, script), "in.txt", "--report", "r.json", cwd=tmp_path)
    (step,) = facts(tmp_path)["steps"]
    names = "records_in", "combiner_in", "records_shuffled", "records_out"
    assert [step[name] for name in names] == [5, 5, 3, 6]


def test_spills_and_bad_records_are_reported(tmp_path):
    script = """
        from mrlite import MRJob

        class Job(MRJob):
            def mapper(self, _, line):
                yield from ((n, "x" * 500) for n in range(int(line)))
            def reducer(self, key, values):
                yield key, len(list(values))

        Job.run()
    """
    args = "--task-memory", "1M", "--max-bad-records", "1", "--no-conf", *BOTH
    done = run_script(write_script(tmp_path, script), *args, stdin=b"5000\noops\n", cwd=tmp_path)
    run = facts(tmp_path)
    assert run["steps"][0]["spills"] > 1
    assert f"with {run['steps'][0]['spills']} spills" in done.stderr.decode()
    assert [(bad["line"], bad["record"]) for bad in run["bad_records"]] == [(2, "oops")]
    assert "1 bad record" in run["notes"][0] and "oops" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("line", "switches", "code", "status", "error"),
    [
        ("!1/0", [], 1, "failed", "ZeroDivisionError"),
        ("!os._exit(3)", ["-r", "local"], 1, "failed", "map task 0"),
        ("!signal.raise_signal(signal.SIGTERM)", [], 143, "interrupted", "Interrupted"),
        ("!raise KeyboardInterrupt", [], 130, "interrupted", "Interrupted"),
    ],
)
def test_a_run_that_does_not_finish_is_reported(tmp_path, line, switches, code, status, error):
    run_script(*histogram(tmp_path, line), *switches, *BOTH, cwd=tmp_path, code=code)
    run = facts(tmp_path)
    assert run["status"] == status and error in run["error"]
    assert [step["status"] for step in run["steps"]] == [status, "not run"]
    assert f"<title>job: {status}</title>" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("r.txt", ".html"),
        ("absent/r.html", "there is no directory absent"),
        ("folder.html", "Is a directory"),
        ("data.json", "it exists and is not a report"),
    ],
)
def test_a_bad_report_path_is_refused_before_any_work(tmp_path, path, cause):
    (tmp_path / "folder.html").mkdir()
    (tmp_path / "data.json").write_text('{"mine": 1}')
    command = histogram(tmp_path, "!print('worked')")
    done = run_script(*command, "--report", path, cwd=tmp_path, code=2)
    (line,) = done.stderr.decode().splitlines()
    assert path in line and cause in line
    assert (tmp_path / "data.json").read_text() == '{"mine": 1}'


def test_a_report_replaces_an_old_one_and_failing_to_write_it_loses_no_output(tmp_path):
    (tmp_path / "gone").mkdir()
    run_script(*histogram(tmp_path, "x"), *BOTH, cwd=tmp_path)
    command = histogram(tmp_path, f"{TEXT}!os.rmdir({str(tmp_path / 'gone')!r})")
    done = run_script(*command, *BOTH, "--report", "gone/r.json", "-q", cwd=tmp_path)
    assert done.stdout == OUTPUT and b"cannot write the report gone/r.json" in done.stderr
    assert facts(tmp_path)["steps"][0]["records_in"] == 4


def test_a_profile_charges_library_time_to_the_users_function_in_all_workers(tmp_path, runner):
    script = """
        import subprocess, time
        from mrlite import MRJob

        def nap():
            time.sleep(0.1)

        class Job(MRJob):
            def mapper(self, _, line):
                nap()
                yield line, 1
            def reducer(self, key, values):
                yield key, sum(values)

        Job.run()
    """
    (tmp_path / "in").write_text("a\n")
    args = "in", "in", "in", "--profile", "--report", "r.json", "--no-conf", *runner
    done = run_script(write_script(tmp_path, script), *args, cwd=tmp_path)
    profile = facts(tmp_path)["profile"]
    top = profile["functions"][0]
    assert (top["function"], top["file"], top["line"]) == ("nap", "job.py", 5)
    assert top["seconds"] >= 0.29  # three tasks' sleep
    assert 0 < profile["mrlite_seconds"] < profile["seconds"]
    said = done.stderr.decode()
    assert "nap (job.py:5), mostly in time.sleep" in said and re.search("%  mrlite", said)


def test_overlapping_tasks_never_share_a_lane():
    spans = [(0, 2), (0, 1), (1, 3), (2, 4), (2.5, 2.6)]
    lanes = layout.lanes([{"start": a, "end": b, "failed": False} for a, b in spans])
    found = [[(task["start"], task["end"]) for task in lane] for lane in lanes]
    assert found == [[(0, 2), (2, 4)], [(0, 1), (1, 3)], [(2.5, 2.6)]]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens r.html, and holds it to fetching nothing and fitting the window."""

    def open_page(width=1200):
        page = browser.new_page(viewport={"width": width, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "r.html").as_uri())
        assert (requests, complaints) == ([page.url], [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return open_page


@pytest.mark.slow
def test_the_page_shows_what_the_json_holds(tmp_path, visit):
    run_script(*histogram(tmp_path), *BOTH, "-r", "local", "--profile", cwd=tmp_path)
    run, page = facts(tmp_path), visit()
    assert page.title() == "job: done"
    boxes = page.locator(".plan .box b")
    assert boxes.all_inner_texts() == ["in.txt", "split > total > by_count", "total"]
    assert page.locator(".plan path").count() == 2
    tasks = page.locator(".timeline .task").all()
    assert len(tasks) == sum(len(step["tasks"]) for step in run["steps"]) == 4
    lefts = [task.bounding_box()["x"] for task in tasks]
    assert lefts == sorted(set(lefts))
    cells = page.locator(".steps tbody tr").first.locator("td").all_inner_texts()
    assert cells[1:3] == [f"3\n{len(TEXT)} B", "42.9%\n7 → 4"] and cells[4:6] == ["4\n16 B", "0"]
    assert page.locator(".keys table").last.inner_text().split()[:2] == ["1", "2"]
    assert page.locator(".counters td").all_inner_texts() == ["text › lines", "3"]
    assert "split job.py:" in page.locator(".profile").inner_text()
    visit(width=380)


@pytest.mark.slow
def test_users_text_stays_text_in_every_part_of_the_page(tmp_path, visit):
    text = HOSTILE + "\ud800" + "w" * 300
    function = (f"a{text}", 1, text)
    outline = events.StageOutline(0, text, ((text, (text,)),), True, text)
    stats = events.TaskStats(largest_keys=[(3, text)], profile={function: (1, 1, 1.0, 1.0, {})})
    listen = make_listener(io.BytesIO(), reports=[tmp_path / "r.html", tmp_path / "r.json"])
    for event in [
        events.RunStarted("<script>", "local", (outline,)),
        events.StageStarted(0, text),
        events.TaskFinished("reduce", 0, 0, 1, stats, {text: {text: 1}}, failed=True),
        events.BadRecord(text, 1, text, text),
        events.Note("topic", text),
        events.RunFinished(text),
    ]:
        listen(event)
    page = visit()
    assert page.locator("img, script").count() == 0
    assert page.locator("h1").inner_text() == "<script>"
    for part in ".error", ".plan", ".steps", ".keys", ".counters", ".profile", ".notes":
        assert HOSTILE.partition("\x1b")[0] + r"\x1b[2J" in page.locator(part).text_content()
    assert facts(tmp_path)["error"] == text


@pytest.mark.slow
def test_a_sessions_runs_share_a_page_and_no_boxes_of_a_forked_plan_overlap(tmp_path, visit):
    reads = [[["a"]], [[0], ["b"]], [[0]], [[1], [2], [0]], [["c"], [1]]]
    stages = tuple(
        events.StageOutline(n, "work", tuple(("side", tuple(s)) for s in sides), True, "")
        for n, sides in enumerate(reads)
    )
    listen = make_listener(io.BytesIO(), reports=[tmp_path / "r.html"])
    for plan in (), stages[:1], stages:
        listen(events.RunStarted("key", "local", plan))
        listen(events.RunFinished("it failed" if plan is stages else None))
    page = visit()
    assert [run.get_attribute("open") for run in page.locator("details").all()] == [None, None, ""]
    boxes = [box.bounding_box() for box in page.locator("details[open] .box").all()]
    assert len(boxes) == 8 and page.locator("details[open] path").count() == 9
    for number, one in enumerate(boxes):
        for other in boxes[:number]:
            assert abs(one["x"] - other["x"]) > one["width"] or abs(one["y"] - other["y"]) > 76
