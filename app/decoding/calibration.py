"""Maps a drafter's own confidence to the chance that the target accepts a guess."""

import math

_LARGEST_LOG_ODDS = 12.0
_BIAS_STEP = 0.25
_SLOPE_STEP = 0.005
_SLOPES = (0.2, 2.0)
_DECAY = 0.004  # slow, so that retrying a hopeless drafter costs a few percent at most


def _log_odds(probability: float) -> float:
    if not 0 < probability < 1:
        return math.copysign(_LARGEST_LOG_ODDS, probability - 0.5)
    return max(-_LARGEST_LOG_ODDS, min(_LARGEST_LOG_ODDS, math.log(probability / (1 - probability))))


class Calibration:
    """A straight line in log-odds, as in Platt scaling, that each verdict moves a little."""

    def __init__(self, bias: float, slope: float) -> None:
        self._prior_bias = bias
        self._prior_slope = slope
        self._bias = bias
        self._slope = slope

    def chance(self, confidence: float) -> float:
        return 1 / (1 + math.exp(-self._bias - self._slope * _log_odds(confidence)))

    def learn(self, confidence: float, accepted: bool) -> None:
        surprise = float(accepted) - self.chance(confidence)
        self._bias += _BIAS_STEP * surprise
        self._slope = max(_SLOPES[0], min(_SLOPES[1], self._slope + _SLOPE_STEP * surprise * _log_odds(confidence)))

    def decay(self) -> None:
        """Drifts back towards trying again, after a round in which nothing was learnt."""
        self._bias += _DECAY * (self._prior_bias - self._bias)
        self._slope += _DECAY * (self._prior_slope - self._slope)


def first_curves(drawn: bool) -> tuple[Calibration, Calibration]:
    """The prior curves of a first choice and of a further sibling, as fitted to SmolLM2-135M drafting for 1.7B.

    A drawn guess passes if p is near q, however small both are, so its curves are flatter.
    """
    return (
        (Calibration(0.1, 0.65), Calibration(-0.5, 0.6)) if drawn else (Calibration(0.2, 1.1), Calibration(0.2, 1.05))
    )
