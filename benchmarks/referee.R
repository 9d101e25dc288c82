# The statistics of benchmarks/referee.py, by pROC, rms and glm. Reads CSV files from a directory, and prints JSON.
suppressMessages({library(pROC); library(rms); library(jsonlite)})
directory <- commandArgs(TRUE)[1]
held_out <- read.csv(file.path(directory, "predictions.csv"))
table <- read.csv(file.path(directory, "table.csv"))
set.seed(0)

build_roc <- function(values, labels = held_out$y, direction = "<") roc(labels, values, direction = direction, quiet = TRUE)
curve <- build_roc(held_out$first)
logits <- qlogis(held_out$first)
slope <- robcov(lrm(held_out$y ~ logits, x = TRUE, y = TRUE))
knots <- quantile(logits, if (min(table(held_out$y)) >= 100) c(.05, .35, .65, .95) else c(.1, .5, .9))
spline <- lrm(y ~ rcs(logit, knots), data = data.frame(y = held_out$y, logit = logits))
regression <- lrm(y ~ ., data = table, eps = 1e-9, maxit = 50)
test <- roc.test(curve, build_roc(held_out$second), method = "delong")
markers <- lapply(table[names(table) != "y"], function(values) {
  each <- build_roc(values, table$y)
  if (auc(each) < 0.5) build_roc(values, table$y, ">") else each
})
limits <- ci.se(curve, specificities = 0.9, boot.n = 2000, boot.stratified = FALSE)

cat(toJSON(digits = 12, list(
  auc = auc(curve)[1],
  auc_limits = ci.auc(curve)[c(1, 3)],
  auc_difference_limits = test$conf.int,
  p_value = test$p.value,
  brier = val.prob(held_out$first, held_out$y, pl = FALSE)[["Brier"]],
  calibration_slope = coef(slope)[[2]],
  calibration_slope_limits = coef(slope)[[2]] + c(-1, 1) * qnorm(0.975) * sqrt(vcov(slope)[2, 2]),
  calibration_intercept = coef(glm(held_out$y ~ 1, binomial, offset = logits))[[1]],
  calibration_curve = predict(spline, data.frame(logit = qlogis(fromJSON(file.path(directory, "grid.json")))), type = "fitted"),
  sensitivity_at_specificity = coords(curve, c(0.8, 0.9, 0.95), input = "specificity", ret = "sensitivity")[[1]],
  sensitivity_limits = limits[c(1, 3)],
  odds_ratios = exp(coef(regression)[-1]),
  odds_ratio_lower_limits = exp(coef(regression) - qnorm(0.975) * sqrt(diag(vcov(regression))))[-1],
  marker_aucs = sapply(markers, function(each) auc(each)[1]),
  marker_youden = sapply(markers, function(each) max(each$sensitivities + each$specificities - 1))
)))
