# Writes twelve clinical tables from R's packages survival and MASS: Rscript benchmarks/r_tables.R DATA/r
# Follow-up times and other outcomes are dropped, since they give the label away.
library(survival)
library(MASS)
output_directory <- commandArgs(trailingOnly = TRUE)[1]
dir.create(output_directory, showWarnings = FALSE)

write_table <- function(name, table, label, dropped) {
  table$y <- as.integer(label)
  table <- table[!is.na(table$y), !(names(table) %in% dropped)]
  if (nrow(table) > 4000) {
    set.seed(0)
    table <- table[sample(nrow(table), 4000), ]
  }
  write.csv(table, file.path(output_directory, paste0(name, ".csv")), row.names = FALSE)
}

deaths <- colon[colon$etype == 2, ]
write_table("birthwt", birthwt, birthwt$low, c("low", "bwt"))
write_table("colon", deaths, deaths$status, c("id", "time", "status", "etype", "study"))
write_table("flchain", flchain, flchain$death, c("futime", "death", "chapter"))
write_table("gbsg", gbsg, gbsg$status, c("pid", "rfstime", "status"))
write_table("lung", lung, lung$status == 2, c("time", "status"))
write_table("mgus2", mgus2, mgus2$death, c("id", "ptime", "pstat", "futime", "death"))
write_table("myeloid", myeloid, myeloid$death, c("id", "futime", "death", "txtime", "crtime", "rltime"))
write_table("nafld", nafld1, nafld1$status, c("id", "case.id", "futime", "status"))
write_table("nwtco", nwtco, nwtco$rel, c("seqno", "rel", "edrel", "in.subcohort"))
write_table("pbc", pbc, pbc$status == 2, c("id", "time", "status"))
write_table("pima", Pima.tr2, Pima.tr2$type == "Yes", "type")
write_table("rotterdam", rotterdam, rotterdam$death, c("pid", "rtime", "recur", "dtime", "death"))
