"""What an experiment declares about itself, and what it is given. Importing a declaration needs no torch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from draftscope.app.decoding.model import Model
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.choosing import with_drafter
from draftscope.app.engine.plan import Plan, resolve
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.results import Result
from draftscope.app.settings.effects import idle_setting_notes
from draftscope.app.settings.prompts import check_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.notices import notices

if TYPE_CHECKING:
    from draftscope.app.engine.engine import Engine


@dataclass(frozen=True)
class ExperimentContext:
    """All that an experiment or a benchmark starts from. Its settings are the plan's, and not the request's."""

    engine: Engine
    request: ExperimentRequest
    plan: Plan
    monitor: Monitor

    def check_prompts(self) -> None:
        """Before anything is timed, refuses any prompt that the target can't take, and says what has no effect."""
        target = self.engine.load_target(self.plan, self.monitor)
        notes = dict.fromkeys(idle_setting_notes(self.plan.settings))

        def encode(settings: Settings) -> None:
            notes.update(dict.fromkeys(target.encode_prompt(settings).notes))

        check_prompts(self.request.prompts, self.plan.settings, encode, self.monitor)
        if notes:
            notices.warning(" ".join(notes))

    def chain_by(self, drafter: str) -> Settings:
        """The settings for a chain of k guesses by any drafter. A threshold would count only the sure ones."""
        return replace(with_drafter(self.with_asked_rule, drafter), branches=1, draft_p_min=0.0)

    @property
    def with_asked_rule(self) -> Settings:
        """The plan's settings with the rule's as the user gave them. A plan drops those that it has no use for."""
        asked = self.request.settings
        return replace(self.plan.settings, rule=asked.rule, lenience=asked.lenience, rule_file=asked.rule_file)

    def fitting_drafters(self) -> list[str]:
        """The drafters that can guess for the target. The one that the user chose has to load."""
        self.engine.load(self.plan, self.monitor)
        fitting = []
        for kind in DRAFTERS.values():
            if not (kind.reference or kind.remembers):
                with suppress(BadInputError):
                    self.engine.load(resolve(self.chain_by(kind.name), self.monitor), self.monitor)
                    fitting.append(kind.name)
        return fitting


def _origin(target: Model) -> dict[str, str]:
    return {"machine": target.machine, "kernel": target.info.kernel}


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """An experiment's entry in the registry."""

    name: str  # for `lab`, and in its results
    question: str
    # Given a blank result, it yields that with the series and the conclusion so far, and at last as complete.
    measure: Callable[[ExperimentContext, Result], Iterator[Result]]
    x_label: str = ""
    y_label: str
    # The settings that its plan is resolved from, and so the models that it needs.
    settings_for: Callable[[ExperimentRequest], Settings] = lambda request: request.settings
    takes_accept_all: bool = False
    has_topic: bool = True  # in the window's lab. If not, it is run only by its command

    def run(
        self, engine: Engine, request: ExperimentRequest, monitor: Monitor, plan: Plan | None = None
    ) -> Iterator[Result]:
        """Each result replaces the one before. `plan` is that of `settings_for`, if the caller has resolved it."""
        plan = plan or resolve(self.settings_for(request), monitor)
        blank = Result(
            experiment=self.name, question=self.question, x_label=self.x_label, y_label=self.y_label, series=[]
        )
        origin: dict[str, str] = {}  # asked for late, so that the experiment can refuse its plan before a load
        for result in self.measure(ExperimentContext(engine, request, plan, monitor), blank):
            if not (origin or result.machine):  # one that runs on several back ends tells its own
                origin = _origin(engine.load_target(plan, monitor))
            yield replace(result, target=plan.target.name, **origin)
