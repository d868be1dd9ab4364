"""Change detection: dirty tiles, scene cuts, camera motion and the scan schedule."""
