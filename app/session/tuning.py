"""What the user has chosen for tuning in the lab, and how its result is kept."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.results import Result
from draftscope.app.session.workload import Workload
from draftscope.app.settings.declaration import check_range
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning.arguments import split_arguments
from draftscope.app.tuning.chart import chart_of
from draftscope.app.tuning.results import DEFAULT_MINUTES, RECORDED_SETTINGS, USERS_LIMITS, TuneRequest, TuneResult


@dataclass(frozen=True)
class TuningChoices:
    """The page's fields, as they were typed."""

    minutes: float = DEFAULT_MINUTES
    llama_server: str = ""
    llama_arguments: str = ""
    as_watched: bool = True  # watched chats keep their own sampling

    def request(
        self, settings: Settings, prompts: list[Prompt], workload: Workload, folders: tuple[str, ...] = ()
    ) -> TuneRequest:
        """What to tune with these choices. `folders` are the user's own folders of models."""
        binary = self.llama_server.strip()
        users = workload.read_users()
        check_range("The number of users", users, *USERS_LIMITS)
        if users > 1 and not binary:
            raise BadInputError("Draftscope's own decoder serves one user. For more, name your llama-server.")
        try:
            arguments = split_arguments(self.llama_arguments) if binary else ()
        except ValueError as error:
            raise BadInputError(f"Can't read the flags for llama-server: {error}.") from error
        given = () if workload.read_temperature() is None else ("temperature",)
        overrides = given if self.as_watched else RECORDED_SETTINGS
        return TuneRequest(
            settings, prompts, self.minutes, binary, arguments, folders=folders, overrides=overrides, users=users
        )


def as_result(tuning: TuneResult) -> Result:
    """The chart to keep and to export, with the verdict and the flags that were measured as its conclusion."""
    flags = [f"{each.engine}: {each.text}" for each in tuning.flags if tuning.pays and each.measured]
    return replace(chart_of(tuning), conclusion=" ".join([tuning.verdict, *flags[:1]]))


def tuning_in(result: Result) -> TuneResult | None:
    """The tuning that a stored result holds. Older ones have only their chart."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(result.details, TuneResult)
    return None
