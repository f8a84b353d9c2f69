// stanc's --include-paths must name the folder that holds curve.stan.
functions {
  #include curve.stan
}
data {
  int<lower=10, upper=10> d; // curve.stan was exported for ten groups
  array[d] int<lower=0> counts;
  vector<lower=0>[d] exposure;
}
parameters {
  real<lower=0, upper=1> I;
  real<lower=0> G;
}
transformed parameters {
  real alpha = alpha_from_index(I);
}
model {
  I ~ beta(2, 2);
  G ~ gamma(1, 1);
  counts ~ neg_binomial(alpha * G, alpha ./ exposure);
}
