import warnings
from functools import cache

import pytest

import latentmap as lm
from latentmap.simulation.screens import simulate_screen


def fit_quietly(study, data, **options):
    with warnings.catch_warnings(action="ignore", category=lm.LatentmapWarning):
        return lm.fit(study, data, effort=0.1, progress=False, **options)


def fit_draft(table, **told):
    return fit_quietly(lm.discover(table, **told, progress=False).study, table)


@pytest.fixture(scope="session")
def fitting():
    return fit_quietly, fit_draft


@pytest.fixture(scope="session")
def drafted():
    """A simulated screen, its draft and its model."""

    @cache
    def made(**design):
        screen = simulate_screen(**design)
        draft = lm.discover(screen.table, **screen.keywords, progress=False)
        return screen, draft, fit_quietly(draft.study, screen.table)

    return made
