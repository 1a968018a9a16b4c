"""A forecast as the user asks for it, and the limits on that."""

from dataclasses import dataclass
from typing import Literal

from draftscope.app.analysis.forecast.hit_rate import HitRate
from draftscope.app.analysis.forecast.scenario import MOST_CONTEXT, MOST_USERS
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.errors import BadInputError
from draftscope.app.servers.logs.log import EngineLog
from draftscope.app.trace.cursor import Frame

MOST_K = 64  # as far as llama.cpp's ngram-mod guesses
MOST_TEMPERATURE = 100

FORECAST_DRAFTERS = {
    name: kind for name, kind in DRAFTERS.items() if not (kind.reference or kind.runs_user_code or kind.remembers)
}


@dataclass(frozen=True, kw_only=True)
class ForecastRequest:
    """What is empty or None has its default: the run's own, if there is a run."""

    # The first of these three that is there gives the hit rate.
    hit_rate: HitRate | None = None
    log: EngineLog | None = None
    frame: Frame | None = None
    target: str = ""
    draft_model: str = ""
    drafter: str = ""  # one of FORECAST_DRAFTERS
    quantization: str = ""  # the target's
    hardware: str = ""
    users: int | None = None
    context: int | None = None
    k: int | Literal["auto"] | None = None  # with auto, the best one even if a run or a log has its own
    temperature: float | None = None  # to move the hit rate to
    llama_server: str = ""  # a binary to time the passes on
    llama_arguments: tuple[str, ...] = ()

    @property
    def given_k(self) -> int | None:
        return self.k if isinstance(self.k, int) else None


def check_request(request: ForecastRequest) -> None:
    limited = (
        ("The hit rate", request.hit_rate.value if request.hit_rate else None, 0, 1),
        ("The number of users", request.users, 1, MOST_USERS),
        ("The context", request.context, 1, MOST_CONTEXT),
        ("k", request.given_k, 1, MOST_K),
        ("The temperature", request.temperature, 0, MOST_TEMPERATURE),
    )
    for what, value, lowest, highest in limited:
        if value is not None and not lowest <= value <= highest:
            raise BadInputError(f"{what} must be from {lowest} to {highest:,}, not {value:,}.")
    if request.drafter and request.drafter not in FORECAST_DRAFTERS:
        raise BadInputError(f"A forecast has no drafter {request.drafter!r}. Choose {', '.join(FORECAST_DRAFTERS)}.")
    if request.llama_arguments and not request.llama_server:
        raise BadInputError("--llama-args needs --llama-server.")
    if request.llama_server and (request.hardware or request.quantization):
        raise BadInputError(
            "--llama-server times your files on this machine, so it can't go with --hardware or --quantization."
        )
