"""Images that are read as they are needed: from arrays, and from the files that cameras and microscopes write."""

from latentmap.data.images.arrays import ArrayImages
from latentmap.data.images.base import Images, as_bytes, as_type, for_display, images_at_once, white_of
from latentmap.data.images.folders import SUFFIXES, FileImages, is_image

__all__ = [
    "SUFFIXES",
    "ArrayImages",
    "FileImages",
    "Images",
    "as_bytes",
    "as_type",
    "for_display",
    "images_at_once",
    "is_image",
    "white_of",
]
