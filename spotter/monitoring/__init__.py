"""`spotter.watch`: events for text that appears, changes or disappears."""
