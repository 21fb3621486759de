"""Which encoder the data get."""

from __future__ import annotations

from dataclasses import replace

from latentmap.errors import LatentmapError
from latentmap.learning.encoders import autoencoder
from latentmap.learning.encoders.pictures import PictureEncoder
from latentmap.learning.encoders.protocol import Encoder
from latentmap.learning.encoders.table import TableEncoder
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows


def fit_encoder(prepared: Prepared, trainer: Trainer, effort: float) -> tuple[Encoder, TrainingRows]:
    """The encoder, and the rows of the fit as its numbers."""
    is_counted = prepared.study.measurement == "counts"
    if not prepared.has_images:
        rows = prepared.table_rows()
        table = TableEncoder.fit(rows, prepared.features, is_counted)
        return table, replace(rows, numbers_of=lambda features, _: table.encode(features))
    if is_counted:
        raise LatentmapError("images cannot be read as counts", "take `measurement` out of the study")
    with trainer.journal.time_limited_to(autoencoder.SHARE_OF_FIT):
        return PictureEncoder.fit(prepared, trainer, effort)
