"""The files of a core's C driver."""

from __future__ import annotations

from tmhw.flow.bundle.readings import ReadingBounds
from tmhw.flow.cores.base import Core

#: The file that holds model.bin as a C array. Only a core that loads a model has it.
MODEL_ARRAY = "{}_model.c"


def driver_files(core: Core) -> dict[str, str]:
    """The text of each file, by its name."""
    model_words = [word for packet in core.image() for word in packet]
    readings = ReadingBounds.of(core.encoding, core.raw)
    templates = {"{}.h": "driver.h", "{}.c": "driver.c"} | ({MODEL_ARRAY: "model.c"} if model_words else {})
    return {
        file.format(core.name): core.render(template, readings=readings, model_words=model_words)
        for file, template in templates.items()
    }
