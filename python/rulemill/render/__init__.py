"""Models as text, frames, plots and pages. All but the plots are drawn from one `Display`."""

from typing import Any

from rulemill.model import Model, RuleEnsemble, RuleList, Scorecard
from rulemill.render.cards import CardDisplay
from rulemill.render.credit import CreditDisplay
from rulemill.render.display import Display
from rulemill.render.ensembles import EnsembleDisplay
from rulemill.render.lists import ListDisplay

DISPLAYS: dict[type, Any] = {
    RuleEnsemble: EnsembleDisplay,
    Scorecard: lambda card: CardDisplay(card) if card.scale is None else CreditDisplay(card),
    RuleList: ListDisplay,
}


def display_of(model: Model) -> Display[Any]:
    """Return what is shown of a model."""
    return next(DISPLAYS[kind] for kind in type(model).__mro__ if kind in DISPLAYS)(model)
