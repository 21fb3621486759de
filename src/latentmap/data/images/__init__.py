"""Images that are read as they are needed: from arrays, and from the files that cameras and microscopes write."""

from latentmap.data.images.arrays import ArrayImages
from latentmap.data.images.base import Images, as_bytes, as_type
from latentmap.data.images.folders import SUFFIXES, FileImages, is_image

__all__ = ["SUFFIXES", "ArrayImages", "FileImages", "Images", "as_bytes", "as_type", "is_image"]
