import re
from pathlib import Path


def examples(name):
    """The lines of a file beside this one, by their [heading]."""
    _, *sections = re.split(r"\n\[(\w+)\]\n", Path(__file__).with_name(name).read_text("utf-8"))
    return {
        heading: [line.replace("\\n", "\n") for line in lines.splitlines()]
        for heading, lines in zip(sections[::2], sections[1::2], strict=True)
    }
