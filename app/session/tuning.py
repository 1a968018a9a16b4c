"""What the user has chosen on the lab's page for tuning."""

from dataclasses import dataclass

from draftscope.app.errors import BadInputError
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning.arguments import split_arguments
from draftscope.app.tuning.results import DEFAULT_MINUTES, RECORDED_SETTINGS, TuneRequest


@dataclass(frozen=True)
class TuningChoices:
    """The page's fields, as they were typed."""

    minutes: float = DEFAULT_MINUTES
    llama_server: str = ""
    llama_arguments: str = ""
    as_watched: bool = True  # watched chats keep their own sampling

    def request(self, settings: Settings, prompts: list[Prompt], folders: tuple[str, ...] = ()) -> TuneRequest:
        """What to tune with these choices. `folders` are the user's own folders of models."""
        binary = self.llama_server.strip()
        try:
            arguments = split_arguments(self.llama_arguments) if binary else ()
        except ValueError as error:
            raise BadInputError(f"Can't read the flags for llama-server: {error}.") from error
        overrides = () if self.as_watched else RECORDED_SETTINGS
        return TuneRequest(settings, prompts, self.minutes, binary, arguments, folders=folders, overrides=overrides)
