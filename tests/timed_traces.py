"""Made-up traces with chosen timings."""

from msgspec.structs import replace

from draftscope.app.trace import events as e
from draftscope.app.trace.trace import Trace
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


def tapping(trace, drafter, taps, layers=1, block_size=0, target_layers=32, share=0.05):
    """As if its guesses had come from a drafter that reads the target's inner layers."""

    def changed(event):
        match event:
            case e.Header():
                whole = event.target.parameters or 10**9
                own = e.ModelInfo(drafter, "", int(whole * share), layers, int(whole * share))
                return replace(
                    event,
                    settings=replace(event.settings, drafter=drafter),
                    target=replace(event.target, layers=target_layers, parameters=whole),
                    drafter=replace(own, taps=taps, block_size=block_size),
                )
            case e.Drafted():
                return replace(event, drafter=drafter)
        return event

    return Trace.of(map(changed, trace.events))


def as_eagle3(trace, taps=(2, 16, 29), **options):
    return tapping(trace, "eagle3", taps, **options)


def as_dflash(trace, taps=(2, 9, 16, 23, 30), block_size=16, **options):
    return tapping(trace, "dflash", taps, layers=5, block_size=block_size, **options)
