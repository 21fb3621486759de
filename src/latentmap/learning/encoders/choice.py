"""Which encoder the data get."""

from __future__ import annotations

from dataclasses import replace

from latentmap.errors import LatentmapError
from latentmap.learning.encoders.images.choice import Request, fit_image_encoder
from latentmap.learning.encoders.protocol import Encoding
from latentmap.learning.encoders.table import TableEncoder
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared


def fit_encoder(prepared: Prepared, trainer: Trainer, effort: float, request: Request) -> Encoding:
    is_counted = prepared.study.measurement == "counts"
    if prepared.has_images:
        if is_counted:
            raise LatentmapError("images cannot be read as counts", "take `measurement` out of the study")
        return fit_image_encoder(prepared, trainer, effort, request)
    if request.weights:
        raise LatentmapError("an encoder reads images, but these data are a table", "leave out --encoder")
    rows = prepared.table_rows()
    table = TableEncoder.fit(rows, prepared.features, is_counted)
    return Encoding(table, replace(rows, numbers_of=lambda features, _: table.encode(features)))
