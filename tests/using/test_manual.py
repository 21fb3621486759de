from pathlib import Path

import numpy as np
import pytest
from test_docs import ROOT, blocks


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_the_page_on_using_a_model_runs_as_it_stands(run):
    names = {}
    for language, text in blocks(ROOT / "docs" / "using-a-model.md"):
        if language == "yaml":
            Path("study.yaml").write_text(text)
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for line in text.splitlines():
                run(*line.split()[1:])
    assert np.abs(names["surprise"] / names["X"].std()).max() > 0.1  # the page says that the two differ
