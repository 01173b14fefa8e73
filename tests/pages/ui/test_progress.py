"""Waiting work shows its position in the queue, or its progress."""

from data import Refusal
from pages.lessons.serialisation import build_lesson_query
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority
from pages.ui import page, results
from pages.ui.widgets import progress
from tests.support.app_driver import click_widget, get_widget_key, rerun_app, set_widget_value
from tests.support.lessons import SAMPLE_ASSIGNMENT


def report_status(**status):
    """Poll the current task as the scheduler does, with `status` as its attributes."""
    vars(SCHEDULER.current_task).update(status)
    SCHEDULER.current_task.poll()


def test_advice_shows_each_queue_position(open_page, monkeypatch):
    def wait_in_queue(box):
        for position in (5, 3):
            report_status(queue_position=position)

    monkeypatch.setattr(results, "needs_candidate_runs", lambda request: True)
    monkeypatch.setattr(results.AdviceBox, "_render_advice", wait_in_queue)
    texts = [element.value for element in open_page("cost_landscape").markdown]
    assert [text.partition("… ")[2] for text in texts if "Trying fixes" in text] == [
        "Waiting for the server, behind 2 others."
    ]


def test_page_shows_queue_position_and_then_progress(open_page, monkeypatch):
    bars = []

    def wait_and_train(view, get_chart_data=page.get_chart_data):
        report_status(queue_position=2)
        report_status(queue_position=0, fraction=0.4)
        return get_chart_data(view)

    def record_bar(placeholder, *bar):
        bars.append(bar)

    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", -1)
    monkeypatch.setattr(results.DeltaGenerator, "progress", record_bar)
    monkeypatch.setattr(page, "get_chart_data", wait_and_train)
    open_page("cost_landscape")
    first = bars.index((0, "Waiting for the server, behind 1 other."))
    assert bars[first + 1] == (40, "Training…")


def test_download_shows_its_progress(open_page, monkeypatch):
    bars = []

    def build_content():
        with SCHEDULER.open_subtask(1, 2):
            while (50, "Making your file…") not in bars:
                SCHEDULER.sleep(0.01)
        raise Refusal("The file is not needed.")

    app = open_page("cost_landscape")
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", -1)
    monkeypatch.setattr(results.DeltaGenerator, "progress", lambda _, *bar: bars.append(bar))
    app.session_state["session"].downloads.start_download("a.csv", build_content)
    rerun_app(app)
    assert "not needed" in app.toast[0].value


def test_answer_key_trains_in_workers_at_bulk_priority(open_page, monkeypatch):
    priorities, run_tasks = [], SCHEDULER.workers.run_tasks

    def record_priority(*arguments):
        priorities.append(SCHEDULER.current_task.priority)
        return run_tasks(*arguments)

    app = open_page("lesson_editor", **build_lesson_query(SAMPLE_ASSIGNMENT))
    app.session_state[get_widget_key(app, "lesson_editor", "tab")] = "Answers"
    rerun_app(app)
    for name, seed in (("first", 9001), ("last", 9002)):
        set_widget_value(app, "lesson_editor", name, seed)
    monkeypatch.setattr(SCHEDULER.workers, "run_tasks", record_priority)
    click_widget(app, "lesson_editor", "answers")
    assert priorities == [Priority.BULK] * 2 * len(SAMPLE_ASSIGNMENT.steps)
