"""Each public function, class and method says what it is for, and what each of its arguments means."""

import inspect
import re
from functools import cached_property

import pytest
from surface import members

import latentmap as lm


def public():
    for name in lm.__all__:
        thing = getattr(lm, name)
        named = {name: thing} | {f"{name}.{own}": value for own, value in members(thing).items() if own != "__init__"}
        yield from (pair for pair in named.items() if callable(pair[1]) or is_property(pair[1]))


def is_property(thing):
    return isinstance(thing, property | cached_property)


def flaws(thing):
    """An argument is documented by a line `name: ...`, or by its name in backticks. A class inherits fields' lines."""
    is_class = inspect.isclass(thing)
    text = (thing.__doc__ if is_class else inspect.getdoc(thing)) or ""
    if not text or (is_class and text.startswith(f"{thing.__name__}(")):  # what dataclass writes
        return ["no docstring"]
    if is_property(thing) or thing is lm.LatentmapWarning:
        return []
    text += "".join(base.__doc__ or "" for base in thing.__mro__[1:]) if is_class else ""
    names = [name for name in inspect.signature(thing).parameters if name != "self" and not name.startswith("_")]
    return [name for name in names if not re.search(rf"`{name}`|^\s+{name}:", text, re.MULTILINE)]


def test_every_public_name_documents_each_argument():
    assert {name: found for name, thing in public() if (found := flaws(thing))} == {}


@pytest.mark.parametrize(("text", "found"), [(None, ["no docstring"]), ("Of `rows`, by a seed.", ["seed"])])
def test_a_gap_is_found(text, found):
    def draw(rows, seed): ...

    draw.__doc__ = text
    assert flaws(draw) == found
