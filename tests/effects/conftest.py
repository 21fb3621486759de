import warnings
from functools import cache

import pytest
import shortcuts

import latentmap as lm
from latentmap.simulation.screens import simulate_screen


def fit_quietly(study, data, **options):
    with warnings.catch_warnings(action="ignore", category=lm.LatentmapWarning), pytest.MonkeyPatch.context() as patch:
        shortcuts.start_once(patch)
        return lm.fit(study, data, effort=0.1, progress=False, **options)


def draft_of(table, **told):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("latentmap.discovery.stability.RESAMPLES", 4)
        return lm.discover(table, **told, progress=False)


def fit_draft(table, **told):
    return fit_quietly(draft_of(table, **told).study, table)


@pytest.fixture(scope="session")
def fitting():
    return fit_quietly, fit_draft


@pytest.fixture(scope="session")
def drafted():
    """A simulated screen, its draft and its model."""

    @cache
    def made(**design):
        screen = simulate_screen(**design)
        draft = draft_of(screen.table, **screen.keywords)
        return screen, draft, fit_quietly(draft.study, screen.table)

    return made
