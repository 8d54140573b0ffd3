"""A trained model: its ensemble, blend, calibration and policy, and how it predicts and explains."""
