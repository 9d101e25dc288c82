"""Acquisition covariates that predict the class: finding them, and matching on them."""
