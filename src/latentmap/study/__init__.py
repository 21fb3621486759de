"""Studies: domains, mechanisms, datasets and factors, and the file that holds them."""

from latentmap.study.parts import Candidate, Dataset, DataSource, Domain, Mechanism
from latentmap.study.study import Goals, Study, coordinate_names

__all__ = ["Candidate", "DataSource", "Dataset", "Domain", "Goals", "Mechanism", "Study", "coordinate_names"]
