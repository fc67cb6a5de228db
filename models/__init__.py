"""The PyMC declarations, their priors and the closed-form marginal likelihoods."""
