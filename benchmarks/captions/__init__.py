"""The accuracy of subtitles extracted from generated videos."""
