"""Made-up traces with chosen timings."""

from msgspec.structs import replace

from app.trace import events as e
from app.trace.trace import Trace
from tests.traces import add_round, finish, opening


def chain(*accepted, guesses=4):
    trace = opening()
    for count in accepted:
        add_round(trace, [index % 4 for index in range(guesses)], count, own=4)
    return finish(trace)


def retimed(trace, draft_s=0.02, verify_s=0.1, plain_s=0.1, parent=None, lacks=(), **settings):
    """With `plain_s` None, it has no plain run."""

    def changed(event):
        match event:
            case e.Header():
                return replace(event, parent=parent, lacks=lacks, settings=replace(event.settings, **settings))
            case e.Drafted():
                return replace(event, seconds=draft_s)
            case e.Verified():
                return replace(event, seconds=verify_s)
            case e.Baseline():
                return plain_s and replace(event, seconds=[plain_s] * len(event.seconds))
        return event

    return Trace.of(filter(None, map(changed, trace.events)))
