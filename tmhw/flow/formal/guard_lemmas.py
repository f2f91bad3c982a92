"""No model, no answer: the lemmas that together state this of a core that takes images."""

from __future__ import annotations

from tmhw.flow.formal.lemmas import Lemma
from tmhw.flow.render import HasTemplates
from tmhw.hw.bus.checker import TELLS_THE_KIND
from tmhw.hw.bus.protocol import Flag, Op, header

#: Two checkers are compared for this many cycles after an image has begun.
_CYCLES_COMPARED = 16


def of_images(core: HasTemplates) -> list[Lemma]:
    """That only an image with the right checksum counts as sound is left to simulation."""
    values = {
        "tells_the_kind": TELLS_THE_KIND,
        "opening": header(Op.WRITE_STREAMS, 0, Flag.BEGIN),
        "cycles": _CYCLES_COMPARED,
    }
    silence = "once an image has begun or been refused, every word of every reply is all ones until a sound image ends"
    recovery = (
        "whatever came before, the first two words of an image drop any unfinished packet, and nothing earlier "
        f"changes how the words of the next {_CYCLES_COMPARED} cycles are taken"
    )
    return [
        Lemma(silence, core.render("guard_lemma.v", **values), 3, (f"cutpoint t:*{core.name}_ram*",)),
        Lemma(recovery, core.render("recovery_lemma.v", **values), _CYCLES_COMPARED + 6),
    ]
