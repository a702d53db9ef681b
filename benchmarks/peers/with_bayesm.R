# bayesm's hierarchical logit on a table of tasks: one normal component and 20,000 draws, of which the second half count.
# The table has person, task, is_test, chosen, and then the regressors. It prints the seconds, log-loss and hit rate.
library(bayesm)
rows <- read.csv(commandArgs(trailingOnly = TRUE)[1])
regressors <- as.matrix(rows[, -(1:4)])
size <- sum(rows$person == rows$person[1] & rows$task == rows$task[1])
people <- split(seq_len(nrow(rows)), rows$person)
picks <- function(own) max.col(t(matrix(rows$chosen[own], size)))
fitted <- lapply(people, function(own) {
  own <- own[rows$is_test[own] == 0]
  list(y = picks(own), X = regressors[own, , drop = FALSE])
})

set.seed(1)
seconds <- system.time(capture.output(
  fit <- rhierMnlRwMixture(list(p = size, lgtdata = fitted), list(ncomp = 1), list(R = 20000, keep = 10, nprint = 0))
))[["elapsed"]]

chances <- do.call(rbind, lapply(seq_along(people), function(person) {
  own <- people[[person]][rows$is_test[people[[person]]] == 1]
  odds <- array(exp(regressors[own, ] %*% fit$betadraw[person, , 1001:2000]), c(size, length(own) / size, 1000))
  cbind(picks(own), t(apply(sweep(odds, 2:3, colSums(odds), "/"), 1:2, mean)))
}))
picked <- chances[cbind(seq_len(nrow(chances)), 1 + chances[, 1])]
cat(seconds, -mean(log(picked)), mean(max.col(chances[, -1], "first") == chances[, 1]), "\n")
