"""Files, cameras and streams as upright, timed frames."""

# On Linux, `cv2.imshow` hangs if `av` was imported first. Every module here loads after this line.
import cv2  # noqa: F401

from spotter.video.camera import Camera, list_cameras
from spotter.video.frame import Frame
from spotter.video.info import SourceInfo, SourceStatus
from spotter.video.source import Source, open_source

__all__ = ["Camera", "Frame", "Source", "SourceInfo", "SourceStatus", "list_cameras", "open_source"]
