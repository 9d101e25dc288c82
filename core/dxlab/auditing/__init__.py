"""The audit of a study's score: a permutation test, confounders, leaky protocols and a learning curve."""
