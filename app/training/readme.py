"""A trained head's card, for people."""

from draftscope.app.analysis.labels import counted
from draftscope.app.models.learned.card import HeadCard
from draftscope.app.training.request import HEAD_LABELS


def card_text(card: HeadCard) -> str:
    shape = card.shape
    counts = enumerate(zip(card.held_out_judged, card.held_out_accepted, strict=True), 1)
    rows = [f"| {depth} | {judged:,} | {accepted / judged:.1%} |" for depth, (judged, accepted) in counts if judged]
    held_out = [
        f"Greedy decoding of {counted(card.held_out_prompts, 'prompt')} kept out of the training:",
        "",
        "| depth | guesses judged | hit rate |",
        "|---|---|---|",
        *rows,
    ]
    lines = [
        f"# {HEAD_LABELS[card.kind]} for {card.target}",
        "",
        "| | |",
        "|---|---|",
        f"| shape | one layer of width {shape.width}, {shape.heads} attention heads, an MLP of {shape.mlp} |",
        f"| data | {card.training_tokens:,} tokens: {card.data} |",
        f"| time | {card.text_minutes:g} min for the text and {card.training_minutes:g} min of training |",
        f"| machine | {card.machine} |",
        "",
        *(held_out if rows else ["There were too few prompts to hold any out, so the hit rate wasn't measured."]),
    ]
    return "\n".join(lines) + "\n"
