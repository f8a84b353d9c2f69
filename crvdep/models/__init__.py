"""Models of dependence: the contract, then one family a file."""
