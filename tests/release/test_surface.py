"""A program written against a release keeps working: what the release offered is recorded, and may only grow."""

import json
from pathlib import Path

import pytest
import surface

RECORDS = sorted((Path(__file__).parents[1] / "fixtures").glob("surface-*.json"))
RELEASES = [json.loads(path.read_text()) for path in RECORDS]
for_each_release = pytest.mark.parametrize("release", RELEASES, ids=[path.stem for path in RECORDS])


def breaks(released, today):
    """How a call that suited the released parameters could fail or change with today's."""
    now = {name: (place, kind, default) for place, (name, kind, *default) in enumerate(today)}
    for place, (name, kind, *default) in enumerate(released):
        if name not in now:
            yield f"{name} is gone"
        elif kind == "POSITIONAL_OR_KEYWORD" and now[name][:2] != (place, kind):
            yield f"{name} has moved"
        elif default and now[name][2] != default:
            yield f"{name} has another default"
    old = {name for name, *_ in released}
    yield from (f"{name} is required" for name, (_, _, default) in now.items() if name not in old and not default)


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        (lambda a, b=1, *, c=2: 0, []),
        (lambda a: 0, ["b is gone"]),
        (lambda a, c=0, b=1: 0, ["b has moved"]),
        (lambda a, b=2: 0, ["b has another default"]),
        (lambda a, b=1, *, c: 0, ["c is required"]),
    ],
)
def test_the_comparison_finds_each_kind_of_break(today, expected):
    assert list(breaks(surface.parameters(lambda a, b=1: 0), surface.parameters(today))) == expected


@for_each_release
def test_every_released_name_and_signature_stands(release):
    today = surface.python_names()
    assert release["python"].keys() - today.keys() == set()
    broken = {name: list(breaks(old, today[name])) for name, old in release["python"].items() if old is not None}
    assert {name: reasons for name, reasons in broken.items() if reasons} == {}


@for_each_release
def test_every_released_flag_stands(release):
    commands = surface.flags()
    for command, released in release["flags"].items():
        today = commands[command]
        assert len(today["arguments"]) >= len(released["arguments"]), command
        assert sum(today["arguments"]) <= sum(released["arguments"]), command
        assert set(today["required"]) <= set(released["required"]), command
        for flag, choices in released["options"].items():
            assert set(choices) <= set(today["options"][flag]), (command, flag)


@pytest.mark.usefixtures("one_start")
def test_every_released_json_key_is_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    today = surface.json_keys()
    for release in RELEASES:
        missing = {command: set(keys) - set(today[command]) for command, keys in release["json"].items()}
        assert {command: keys for command, keys in missing.items() if keys} == {}
