"""The connection to the user's own server, and the models that it offers."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from draftscope.app.analysis.labels import counted
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.servers.address import parse_address
from draftscope.app.session.jobs.job import JobContext
from draftscope.app.session.notices import Notices
from draftscope.app.session.setup import Setup
from draftscope.app.settings.presets import default_preset

_CAN_RACE = "If the model speculates, a run can be raced with speculation off."
_CANNOT_RACE = "A request can't switch its speculation off: to compare, watch a client's chats under two labels."


@dataclass(frozen=True)
class ServerOffer:
    """What a server offers, or why that isn't known."""

    remark: str
    reached: bool = False
    models: dict[str, str] = field(default_factory=dict)  # the label of each name, loaded ones first
    has_default: bool = False  # a run needn't name one


def find_offer(address: str, api_key: str, context: JobContext) -> Iterator[ServerOffer]:
    """A job's work. It makes the server load nothing."""
    from draftscope.app.servers.runs import server_catalogue

    try:
        catalogue = server_catalogue(address, context.monitor, api_key)
    except DraftscopeError as error:
        yield ServerOffer(str(error))
        return
    models = sorted((each for each in catalogue.models if each.generates), key=lambda each: each.state != "loaded")
    labels = {each.id: f"{each.id}  (loaded)" if each.state == "loaded" else each.id for each in models}
    remark = f"{catalogue.kind.name or 'The server'} lists {counted(len(models), 'model')}."
    racing = _CAN_RACE if catalogue.kind.switch else _CANNOT_RACE
    try:
        catalogue.choose("")
    except BadInputError:
        yield ServerOffer(f"{remark} Choose the one to run. {racing}", reached=True, models=labels)
        return
    if len(models) > 1 and any(each.state == "unloaded" for each in models):
        remark += " To load another, it may unload the one in use."
    yield ServerOffer(f"{remark} {racing}", reached=True, models=labels, has_default=True)


class Connection:
    """While it lasts, the target is a name of the server's, and the model on this machine is put aside."""

    def __init__(self, setup: Setup, notices: Notices) -> None:
        self._setup = setup
        self._notices = notices
        self._own_target: str | None = None

    def open(self, address: str, api_key: str, model: str) -> None:
        """Sends runs to the server. Without a model they go to whichever it has loaded."""
        with self._notices.reporting():
            parse_address(address.strip(), api_key)
            if not self._setup.chosen.server:
                self._own_target = self._setup.chosen.target
            self._setup.api_key = api_key
            self._setup.set(server=address.strip(), target=model)

    def close(self) -> None:
        if self._own_target is None:  # the app has been started again since
            self._setup.apply_preset(default_preset())
        else:
            self._setup.set(server="", target=self._own_target)
