"""From draws to answers: probabilities, regions and diagnostics."""
