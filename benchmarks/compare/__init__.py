"""Spotter against the fastest CPU OCR engine, on the same inputs and the same cores."""
