"""Writers, the overlay, the window and the console."""
