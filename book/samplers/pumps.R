source("curve.R") # exported for ten groups
counts <- c(5, 1, 5, 14, 3, 19, 1, 1, 4, 22)
exposure <- c(94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5)

log_posterior <- function(I, G) {
  if (I <= 0 || I >= 1 || G <= 0) return(-Inf)
  alpha <- alpha_from_index(I)
  dbeta(I, 2, 2, log = TRUE) + dgamma(G, 1, 1, log = TRUE) +
    sum(dnbinom(counts, size = alpha * G, mu = G * exposure, log = TRUE))
}

set.seed(0)
now <- c(I = 0.5, G = 1)
draws <- numeric(20000)
for (k in seq_along(draws)) { # Metropolis
  new <- now + rnorm(2, sd = c(0.2, 0.4))
  gain <- log_posterior(new[1], new[2]) - log_posterior(now[1], now[2])
  if (log(runif(1)) < gain) now <- new
  draws[k] <- now[1]
}
