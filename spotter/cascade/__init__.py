"""The boosted cascade that rejects most windows of each image."""
