test_that("a product of matrices that are not square is R's", {
  expect_equal(connected()$gemm(a, b, alpha = 2), 2 * a %*% b)
})

test_that("a vector has one axis, and a column serves as one", {
  gpu <- connected()
  x <- sin(1:12)
  expect_equal(gpu$fft(x), fft(x))
  expect_equal(gpu$fft(cbind(x)), fft(x))
  expect_equal(gpu$fft(cbind(x), axes = 1), unname(mvfft(cbind(x))))
  expect_equal(gpu$gemv(a, b %*% 1:4), drop(a %*% b %*% 1:4))
  expect_equal(gpu$scal(2, alpha = crossprod(1:2)), 10)
})

test_that("a sparse system is solved", {
  skip_if_not_installed("Matrix")
  line <- Matrix::bandSparse(50, k = 0:1, diagonals = list(rep(2, 50), rep(-1, 49)), symmetric = TRUE)
  solved <- connected()$cg(line, rep(1, 50), rtol = 1e-12)
  expect_named(solved, c("result", "iterations", "residual"))
  expect_equal(solved$result, 1:50 * 50:1 / 2)
})

test_that("indices count from 1", {
  gpu <- connected()
  x <- c(30, 10, 20)
  expect_identical(gpu$argsort(x), order(x))
  expect_identical(gpu$take(x, c(3, 1)), x[c(3, 1)])
  expect_identical(gpu$take(a, 2, axis = 2), a[, 2])
  expect_identical(gpu$slice(x, start = 2, stop = 3), x[2:3])
  expect_identical(gpu$concatenate(list(a, a, -a), axis = 2), cbind(a, a, -a))
  expect_error(gpu$take(x, 0), class = "teleflop_invalid_request")
})

test_that("a refusal and a failure are errors with the service's code", {
  gpu <- connected()
  expect_error(gpu$gemm(a, a), class = "teleflop_shape_mismatch")
  expect_error(gpu$gemm(a), "\\bb\\b", class = "teleflop_invalid_request")
  error <- expect_error(gpu$solve(matrix(1, 2, 2), 1:2), "singular", class = "teleflop_error")
  expect_identical(error$code, "singular_matrix")
  expect_match(error$job, "^job_")
})

test_that("a warning is R's, and the result still comes", {
  nearly <- matrix(c(1, 1, 1, 1 + 2^-52), 2)
  expect_warning(solved <- connected()$solve(nearly, c(1, 1)), class = "teleflop_ill_conditioned")
  expect_equal(solved$result, c(1, 0))
})

test_that("ops complete, describe themselves, and are not guessed", {
  gpu <- connected()
  expect_setequal(utils::.DollarNames(gpu, "^svd"), c("svd", "svds", "svdvals"))
  expect_error(gpu$choles, "Did you mean \"cholesky\"")
  expect_output(print(gpu), "ops>")
  expect_output(tf_help(gpu), "Solvers: solve, lu")
  expect_output(tf_help(gpu, "svd"), "full_matrices \\(boolean, by default FALSE\\).*Gives u, s, vh")
  for (op in gpu) expect_output(print(op), "Gives")
})

test_that("the client's options and a call's reach the job", {
  connected()
  label <- paste("caf\u00e9 & more", unique_key())
  tf_connect(label = label, priority = "low")$sum(1:3, .options = list(priority = "high", ttl = 1e5))
  expect_identical(jobs_labelled(label)[[1]]$priority, "high")
})

test_that("a call leaves R's random numbers alone", {
  set.seed(1)
  before <- .Random.seed
  connected()$sum(1:3)
  expect_identical(.Random.seed, before)
})
