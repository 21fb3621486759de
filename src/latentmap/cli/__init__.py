"""The `latentmap` command. Each subcommand is a thin layer over one Python call."""

from __future__ import annotations

from typing import Annotated

import typer

from latentmap.cli import answering, design, discovering, evaluating, fitting, sharing, simulating, symbolic, using
from latentmap.cli.common import reported
from latentmap.version import __version__

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
_PANELS = {
    "Before any data": (
        design.design,
        symbolic.example,
        symbolic.graph,
        symbolic.identify,
        symbolic.explain,
        symbolic.plan,
    ),
    "With data": (
        discovering.discover,
        simulating.simulate,
        fitting.check,
        fitting.fit,
        evaluating.evaluate,
        answering.effects,
        using.encode,
        using.loadings,
        using.edit,
        using.sample,
        answering.predict,
        answering.suggest,
    ),
    "To show": (sharing.draw, sharing.report, sharing.demo),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(reported(_command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"latentmap {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which hidden causal factors can be disentangled, what to run next, and a learner that gets there.

    Example: latentmap demo
    """


def main() -> None:
    app(prog_name="latentmap")
