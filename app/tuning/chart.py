"""A tuning result as one of the lab's charts."""

from draftscope.app.analysis.labels import short_name
from draftscope.app.results import Result, Series
from draftscope.app.tuning.results import TUNE, TUNE_QUESTION, Outcome, Trial, TuneResult

_CHARTED_DRAFTERS = 3


def _label(candidate: Trial, target: str) -> str:
    """A candidate's name, without the words that a draft model's shares with the target's."""
    shared = set(short_name(target).split("-")[:-1])
    own = "-".join(word for word in candidate.choice.source.name.split("-") if word not in shared)
    return ("lookup + " if candidate.choice.lookup_k else "") + (own or candidate.choice.source.name)[:24]


def chart_of(result: TuneResult) -> Result:
    """A dashed line for what the model predicts of each leading drafter, and a point for each real run."""
    leading = list(dict.fromkeys(each.choice.drafters for each in result.candidates))[:_CHARTED_DRAFTERS]
    shown = [each for each in result.candidates if each.choice.drafters in leading or each.measured]
    counts = sorted({each.choice.k for each in shown})
    lines = []
    points = []
    for drafters in dict.fromkeys(each.choice.drafters for each in shown):
        own = sorted((each for each in shown if each.choice.drafters == drafters), key=lambda each: each.choice.k)
        title = _label(own[0], result.target)
        if predicted := [(float(counts.index(each.choice.k)), each.predicted) for each in own if each.predicted]:
            x, y = map(list, zip(*predicted, strict=True))
            lines.append(Series(title, x, y, style="dashed"))
        for each in own:
            if each.measured:
                low, high = each.measured.interval
                place = float(counts.index(each.choice.k))
                doubt = f" ({Outcome.CANT_TELL.value})" if each.measured.outcome is Outcome.CANT_TELL else ""
                points.append(Series(f"{title}, measured{doubt}", [place], [each.measured.speed_up], [low], [high]))
    return Result(
        experiment=TUNE,
        question=TUNE_QUESTION,
        target=result.target,
        machine=result.engine,
        x_label="guesses a round, at most. Dashed lines are predicted",
        y_label="speed-up",
        series=[*lines, *points],
        categories=[str(count) for count in counts],
        conclusion=result.verdict,
        of_speed_ups=True,
        complete=result.complete,
    )
