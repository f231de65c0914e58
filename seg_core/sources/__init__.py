"""Frames from an image, a folder, a video or a bag."""
