"""Detecting whole objects: candidates, rescoring, box regression and calibration."""
