library(testthat)
library(teleflop)

test_check("teleflop")
