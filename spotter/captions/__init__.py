"""Caption selection and subtitle cues, computed from timed lines."""
