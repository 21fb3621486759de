"""Sizes past which input is refused. docs/formats.md lists them for users."""

from latentmap.errors import LatentmapError, Place

LATENT_DIMENSIONS = 5_000
EDGES = 200_000
DATASETS = 50_000
TEXT_BYTES = 32 * 2**20
DOCUMENT_VALUES = 2_000_000
NESTING = 40
IMAGE_PIXELS = 50_000_000
COLUMNS = 1_000_000

# A compressed file may unpack to the larger of these two; measurements rarely shrink 20-fold.
UNPACKED_BYTES = 256 * 2**20
UNPACKED_RATIO = 200


def require_at_most(count: int, limit: int, what: str, place: Place | None = None) -> None:
    if count > limit:
        raise LatentmapError(
            f"too many {what}: the limit is {limit:,}", "make it smaller, or split it into parts", place
        )


def unpacked_allowance(packed: int) -> int:
    return max(UNPACKED_BYTES, UNPACKED_RATIO * packed)


def require_plausible_unpacking(unpacked: int, packed: int, place: Place) -> None:
    if unpacked > unpacked_allowance(packed):
        raise LatentmapError(
            f"{packed:,} bytes would unpack to over {unpacked_allowance(packed):,}, like a decompression bomb",
            "if the file is sound, save it without compression",
            place,
        )
