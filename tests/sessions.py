"""Driving a session as the window's timers do, without Qt."""

import time

from draftscope.app.analysis.view_info import Shows, ViewInfo


class _WithControls(ViewInfo):
    """Stands for the views whose controls the bundled lessons name."""

    control_names = (
        "bits",
        "context",
        "correction_from",
        "drafter-skill",
        "even_guesses",
        "even_hit_rate",
        "hardware",
        "model",
        "pass_tokens",
        "users",
        "users_aspect",
        "ways_aspect",
        "without_guesses",
    )


_PLACES = {"text": "text", "numbers": "side", "charts": "side", "inspector": "side"}
_PLACES |= {"round": "export", "timeline": "export"}
_PICTURES = """machine prefixes pass-cost same-output break-even users tree be-the-drafter why text-kinds pipeline
caches depth five-ways"""
VIEWS = [
    ViewInfo(name=name, title=name, help="", place=place)
    for name, place in (_PLACES | dict.fromkeys(_PICTURES.split(), "picture")).items()
] + [
    _WithControls(name="code", title="code", help="", place="side", wide=True),
    ViewInfo(name="race", title="race", help="", place="page", shows=Shows.TWO_RUNS),
    ViewInfo(name="lab", title="lab", help="", place="page", shows=Shows.RESULT),
]


def poll_until(session, condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, session.notices.current
        time.sleep(0.005)
        for jobs in session.all_jobs:
            jobs.poll()


def settle(session):
    while session.chores.busy:
        session.chores.work()


def open_library(session):
    session.show_page("runs")
    settle(session)
    return session.library


def finish(session):
    poll_until(session, lambda: not session.jobs.busy)
    return session.playback.trace


def run(session, settings):
    session.setup.replace_all(settings)
    session.run()
    return finish(session)


def message(session):
    """What the user is told, other than the quiet offer at a run's end."""
    notice = session.notices.current
    return notice.text if notice and not notice.is_quiet else ""
