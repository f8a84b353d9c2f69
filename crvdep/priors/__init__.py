"""From an index to a model: calibration, the index curve and its export, laws, and scale."""
