"""Faults planted in a Verilog file on disk. They rely only on the names of modules and ports."""

import re

_DECLARATION = re.compile(r"\b(input|output)\s+(?:wire\s+|reg\s+)?(?:signed\s+)?(\[\d+:0\])?\s*(\w+)")


def module_text(source, module):
    return re.search(rf"^module {module}\b.*?^endmodule", source.read_text(), re.MULTILINE | re.DOTALL)[0]


def wrap(source, module, *variants, outputs=None, body=""):
    """Put a module of the same name and ports round `module`.

    Each variant is a copy of the sound module, given as expressions that replace some of its inputs. `outputs` has
    expressions that replace outputs; in them, `PORT_i` is what copy i gives. The other outputs are those of copy 0.
    """
    sound = module_text(source, module)
    ports = _DECLARATION.findall(re.sub(r"//.*", "", sound))
    variants, outputs = variants or [{}], outputs or {}
    assert {name for changes in (*variants, outputs) for name in changes} <= {name for _, _, name in ports}
    lines = [f"module {module} ({', '.join(' '.join(port) for port in ports)});", body]
    for i, inputs in enumerate(variants):
        lines += [f"wire {width} {name}_{i};" for direction, width, name in ports if direction == "output"]
        wiring = [
            f".{name}({inputs.get(name, name) if direction == 'input' else f'{name}_{i}'})"
            for direction, _, name in ports
        ]
        lines.append(f"sound_{module} copy_{i} ({', '.join(wiring)});")
    lines += [f"assign {name} = {outputs.get(name, name + '_0')};" for way, _, name in ports if way == "output"]
    renamed = sound.replace(f"module {module}", f"module sound_{module}", 1)
    source.write_text(source.read_text().replace(sound, "\n".join([renamed, *lines, "endmodule"])))


def swap_connections(source, parent, module, one, other):
    """Exchange what two ports of the instance of `module` in `parent` are connected to."""
    text = module_text(source, parent)
    instance = re.search(rf"^\s*{module}\s.*?;", re.sub(r"//.*", "", text), re.MULTILINE | re.DOTALL)[0]
    swapped, count = re.subn(rf"\.({one}|{other})\b", lambda port: f".{other if port[1] == one else one}", instance)
    assert count == 2
    source.write_text(source.read_text().replace(text, re.sub(r"//.*", "", text).replace(instance, swapped)))
