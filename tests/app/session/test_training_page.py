import threading

import pytest
from msgspec.structs import replace

from draftscope.app.library import store
from draftscope.app.session.lab import TRAIN
from draftscope.app.settings.messages import Message, Tool, ToolCall
from draftscope.app.settings.prompts import Prompt, read_prompts
from draftscope.app.trace.trace import Trace
from draftscope.app.training import job as training_job
from draftscope.app.training.curves import TrainingPoint, save_curves
from tests import tiny
from tests.sessions import finish, message, poll_until, run


def opened(session, pair):
    session.setup.replace_all(pair)
    session.show_page("lab")
    session.lab.show(TRAIN)
    return session.lab.training


def point(step):
    return TrainingPoint(step, 1 / step, (0.5, 0.25))


@pytest.fixture
def trainer(monkeypatch):
    """Stands in for the training: it gives two steps, and then waits to be stopped."""
    jobs = []

    def train(job, monitor):
        jobs.append(job)
        (job.out / "work").mkdir(parents=True, exist_ok=True)
        save_curves(job.out, [point(1), point(2)])
        for step in (1, 2) if len(jobs) == 1 else (2, 3):
            yield point(step)
        while True:
            monitor.report("Training")
            threading.Event().wait(0.005)

    monkeypatch.setattr(training_job, "training_steps", train)
    return jobs


def test_a_head_is_trained_and_then_guesses_for_the_next_run(session, pair, tmp_path):
    target = tiny.save(tiny.random_model(num_hidden_layers=4), tmp_path / "target")
    training, prompts = opened(session, replace(pair, target=str(target))), tmp_path / "prompts.txt"
    prompts.write_text("\n".join(tiny.LETTERS[start : start + 9] for start in range(20)))
    training.choose_prompts(prompts)
    training.choose(minutes=0.015)
    session.run()
    finish(session)
    assert message(session) == "" and training.card.kind == "eagle3"
    assert [each.step for each in training.points] == list(range(1, len(training.points) + 1))
    training.use_head()
    session.show_page("watch")
    trace = run(session, replace(session.setup.chosen, max_new_tokens=6))
    assert trace.header.drafter.taps and trace.totals[-1].drafted


def test_a_stopped_job_resumes_after_a_restart_with_its_choices_and_curves(open_session, pair, trainer, tmp_path):
    first, prompts = open_session(), tmp_path / "mine.txt"
    prompts.write_text("abc")
    training = opened(first, pair)
    training.choose_prompts(prompts)
    training.choose(minutes=7)
    first.run()
    poll_until(first, lambda: len(training.points) == 2)
    first.jobs.stop()
    finish(first)
    assert (training.job, training.card, training.has_saved_work) == (None, None, True)

    second = open_session()
    resumed = opened(second, pair)
    assert (resumed.choices, resumed.points) == (training.choices, [point(1), point(2)])
    second.run()
    poll_until(second, lambda: resumed.points[-1].step == 3)
    assert resumed.points == [point(1), point(2), point(3)]
    assert trainer[0] == trainer[1] and (trainer[1].minutes, trainer[1].prompts) == (7, prompts)
    second.jobs.stop()
    finish(second)
    resumed.choose(kind="mtp")
    assert (resumed.points, resumed.has_saved_work) == ([], False)


def test_the_library_s_chats_are_each_used_once_without_the_benchmark_s(session, pair, trainer, recording):
    training, sky = opened(session, pair), recording("sky")
    training.choose(source="library")
    store.add_run(sky)
    session.run()
    finish(session)
    assert "no chats of your own" in message(session) and not trainer

    history = (Message("user", "Hello"), Message("assistant", "Hi"))
    call = Message("assistant", "", "Look.", (ToolCall("mood", "{}", "c1"),))
    after_prompt = (call, Message("tool", "Fine", tool_call_id="c1"))
    chat = Prompt("And you?", history=history, after_prompt=after_prompt, tools=(Tool("mood"),))
    for run_id in ("one", "two"):
        settings = chat.applied_to(sky.header.settings)
        store.add_run(Trace.of([replace(sky.header, run_id=run_id, settings=settings), *sky.events[1:]]))
    store.run_path("damaged").write_text("{")
    session.run()
    poll_until(session, lambda: trainer)
    assert read_prompts(trainer[0].prompts) == [chat]


@pytest.mark.parametrize(
    ("values", "cause"),
    [({"server": "http://127.0.0.1:1"}, "server"), ({"target": "model.gguf"}, "GGUF"), ({"target": " "}, "No target")],
)
def test_a_target_that_can_t_be_trained_for_is_refused_at_once(session, pair, values, cause):
    opened(session, replace(pair, **values))
    session.run()
    assert cause in message(session) and not session.jobs.busy


def test_a_file_without_prompts_is_refused_and_the_choice_stays(session, pair, tmp_path):
    training = opened(session, pair)
    (tmp_path / "empty.txt").write_text("")
    training.choose_prompts(tmp_path / "empty.txt")
    assert "holds no prompts" in message(session) and training.choices.source == "templated"
