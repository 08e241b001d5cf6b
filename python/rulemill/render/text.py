"""The printout, from which a person can recompute any prediction."""

from rulemill.model import Model
from rulemill.render import display_of
from rulemill.render.class_grid import lay_grid
from rulemill.render.display import Line
from rulemill.render.layout import Row, lay_across, lay_out, wrap


def to_text(model: Model, statistics: bool) -> str:
    """Return the whole model as text, with or without each rule's support and outcome."""
    display = display_of(model)

    def row(line: Line) -> Row:
        remark = display.remark(line) if statistics else ""
        cells = [cell.text for cell in line.effects]
        return Row(line.short or line.words, cells, remark, line.table)

    headings, blocks = display.as_text(display.blocks())
    lay = lay_grid if model.n_scores > 1 else lay_out
    lines = wrap(display.title()) + lay([[*map(row, block)] for block in blocks], headings)
    if appendix := display.appendix(statistics):
        lines += lay_across(appendix[0], appendix[1:])
    notes = [line for text in (*display.lists(), *display.notes()) for line in wrap(text)]
    return "\n".join([*lines, "", *notes] if notes and model.terms else lines + notes)
