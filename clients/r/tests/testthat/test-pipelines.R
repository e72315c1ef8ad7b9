test_that("outputs come in the list that they were asked in", {
  p <- tf_pipeline(connected())
  product <- p$gemm(a, b)
  p$gemm(a, a) # A mistake that nothing needs does no harm.
  out <- tf_run(list(product = product, again = product, top = p$argmax(product, axis = 2), svd = p$svd(a)))
  expect_equal(out[1:3], list(product = a %*% b, again = a %*% b, top = c(4L, 4L)))
  expect_equal(out$svd$s, svd(a)$d)
  expect_equal(tf_fetch(tf_run(product, .keep = TRUE)), a %*% b)
})

test_that("an op's list of outputs stands for its result", {
  p <- tf_pipeline(connected())
  expect_equal(tf_run(p$sum(p$solve(diag(2, 2), c(2, 4)))), 3)
})

test_that("a chain may be long", {
  p <- tf_pipeline(connected())
  x <- 0
  for (i in 1:500) x <- p$elementwise("x + 1", list(x = x))
  expect_identical(tf_run(x), 500)
})

test_that("a loop runs until it is done", {
  p <- tf_pipeline(connected())
  root <- tf_repeat(p, list(x = 1), times = 50, function(x) {
    better <- p$elementwise("(x + 2 / x) / 2", list(x = x))
    done <- p$elementwise("abs(y - x) < 1e-15", list(x = x, y = better))
    list(x = better, until = done, collect = list(guesses = x))
  })
  out <- tf_run(root)
  expect_equal(out$x, sqrt(2))
  expect_length(out$guesses, out$iterations)
  expect_equal(out$guesses[1:3], c(1, 3 / 2, 17 / 12))
})

test_that("a loop carries big integers, and collects them", {
  p <- tf_pipeline(connected())
  loop <- tf_repeat(p, list(n = "1"), 25, function(n, index) {
    n <- p$bigint_mul(n, index)
    list(n = n, collect = list(all = n))
  })
  expect_identical(tf_run(loop$all)[c(3, 25)], c("6", "15511210043330985984000000"))
})

test_that("each of two nested loops has its own index, from 1", {
  p <- tf_pipeline(connected())
  total <- tf_repeat(p, list(x = 0), 3, function(x, index) {
    i <- index
    tf_repeat(p, list(x = x), 4, function(x, index) {
      list(x = p$elementwise("x + i * j * j", list(x = x, i = i, j = index)))
    })["x"]
  })
  expect_equal(tf_run(total$x), sum(outer(1:3, (1:4)^2)))
})

test_that("mistakes are named", {
  gpu <- connected()
  p <- tf_pipeline(gpu)
  error <- expect_error(tf_run(p$gemm(p$transpose(a), b)), class = "teleflop_shape_mismatch")
  expect_identical(error$step, "gemm_2")
  expect_error(gpu$sum(p$transpose(a)), "until tf_run")
  expect_error(tf_repeat(p, list(x = 1), 2, function(x) list(y = x)), "body gave y")
  expect_error(tf_run(a), "lazy array")
})
