"""The estimator registry and the fitted estimators."""
