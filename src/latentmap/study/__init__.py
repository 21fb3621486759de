"""Studies: domains, mechanisms, datasets and factors, and the file that holds them."""

from latentmap.study.parts import Assumptions, Candidate, Dataset, Domain, Mechanism
from latentmap.study.sources import DataSource
from latentmap.study.study import Goals, Study, as_study, coordinate_names, coordinate_spans

__all__ = [
    "Assumptions", "Candidate", "DataSource", "Dataset", "Domain", "Goals", "Mechanism", "Study", "as_study",
    "coordinate_names", "coordinate_spans",
]  # fmt: skip
