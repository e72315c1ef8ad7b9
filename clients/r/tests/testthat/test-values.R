there_and_back <- function(x) {
  handle <- tf_upload(connected(), x)
  on.exit(tf_delete(handle))
  tf_fetch(handle)
}

test_that("every type and shape comes back as it went", {
  gpu <- connected()
  values <- list(
    pi, a, array(1:24 / 3, 2:4), c(1 + 2i, -3i), a * 1i, a > 2, c(-.Machine$integer.max, 0L, 7L),
    c(NaN, Inf, -Inf, 5e-324, NA), numeric(), matrix(0, 0, 3), matrix(2), matrix(1:3)
  )
  for (x in values) {
    expect_identical(there_and_back(x), x)
    expect_identical(gpu$elementwise("x", list(x = x)), x)
  }
  expect_identical(there_and_back(as.raw(c(0, 255))), c(0L, 255L))
  expect_identical(there_and_back(data.frame(x = 1:2, y = c(0.5, 1))), cbind(1:2, c(0.5, 1)))
})

test_that("an array's axes are R's", {
  gpu <- connected()
  x <- array(1:24 / 3, 2:4)
  expect_equal(gpu$sum(x, axes = 2), apply(x, c(1, 3), sum))
  expect_identical(gpu$transpose(x, axes = c(3, 1, 2)), aperm(x, c(3, 1, 2)))
  expect_equal(gpu$fft(x), fft(x))
  expect_identical(gpu$reshape(x, c(4, 6)), matrix(x, 4))
})

test_that("a lone number keeps every bit", {
  gpu <- connected()
  for (x in list(0.1 + 0.2, 1e300, complex(real = 1 / 3, imaginary = -1e-20))) {
    expect_identical(gpu$elementwise("x", list(x = x)), x)
  }
  expect_identical(gpu$elementwise("1 / x", list(x = -0)), -Inf)
})

test_that("single precision is asked for, and a number does not raise it", {
  gpu <- connected()
  expect_identical(there_and_back(tf_single(matrix(1 / 3))), matrix(11184811 / 2^25))
  expect_identical(there_and_back(tf_single(a + 0.5i)), a + 0.5i)
  scaled <- gpu$elementwise("x * k", list(x = tf_single(a), k = 2), .keep = TRUE)
  expect_identical(scaled$dtype, "float32")
  expect_error(gpu$sum(tf_single(c(1, 1e39))), class = "teleflop_overflow")
})

test_that("every dtype of the service is read exactly", {
  gpu <- connected()
  halves <- c(-65504, 2^-24, 1 + 2^-10, 0, Inf, NaN)
  expect_identical(gpu$cast(halves, "float16"), halves)
  limits <- list(
    int8 = c(-128L, 127L), uint8 = c(0L, 255L), int16 = c(-32768L, 32767L), uint16 = c(0L, 65535L),
    int32 = c(-2^31, 2^31 - 1), uint32 = c(2^31, 2^32 - 1), int64 = c(1 - 2^53, 2^31)
  )
  for (dtype in names(limits)) expect_identical(gpu$cast(limits[[dtype]], dtype), limits[[dtype]])
  signed <- c("-9223372036854775808", "-9007199254740993", "-1", "0", "9223372036854775807")
  expect_identical(gpu$cast(signed, "int64"), signed)
  expect_identical(gpu$cast("18446744073709551615", "uint64"), "18446744073709551615")
})

test_that("integers go on past 2^31, and never wrap around", {
  gpu <- connected()
  x <- c(2L, 100000L)
  expect_identical(gpu$elementwise("x * x", list(x = x)), c(4, 1e10))
  for (each in list(x, tf_upload(gpu, x))) {
    expect_error(gpu$elementwise("x * x * x * x", list(x = each)), class = "teleflop_overflow")
  }
})

test_that("NA is NaN among doubles, and is refused elsewhere", {
  gpu <- connected()
  expect_identical(is.na(gpu$cumsum(c(1, NA, 3))), c(FALSE, TRUE, TRUE))
  expect_error(gpu$sum(c(1L, NA)), "x: Element 2 is NA", class = "teleflop_invalid_request")
  expect_error(gpu$sum(c(NA, TRUE)), "Element 1 is NA")
  expect_error(gpu$take(a, c(1, NA)), "indices: Element 2 is NA")
  expect_error(gpu$bigint_sum(c("1", NA)), "Element 2 is NA")
  expect_error(gpu$sum(a, axes = NA), "axes: .*NA")
})

test_that("what only looks like numbers is refused", {
  gpu <- connected()
  for (x in list(factor(3:1), Sys.Date(), list(1, 2), iris, structure(raw(2), class = "bigq"))) {
    expect_error(gpu$sum(x), class = "teleflop_unsupported_dtype")
  }
})

test_that("bit64's integers are sent as they are", {
  as_integer64 <- function(bytes) {
    structure(readBin(as.raw(bytes), "double", endian = "little"), class = "integer64")
  }
  expect_identical(there_and_back(as_integer64(c(1, 0, 0, 0, 0, 0, 32, 0))), "9007199254740993")
  expect_identical(there_and_back(as_integer64(rep(255, 8))), -1L)
  expect_error(there_and_back(as_integer64(c(rep(0, 7), 128))), "is NA")
})

test_that("big integers are strings", {
  gpu <- connected()
  nines <- strrep("9", 100000)
  square <- paste0(strrep("9", 99999), "8", strrep("0", 99999), "1")
  expect_identical(gpu$bigint_mul(nines, nines), square)
  expect_identical(gpu$bigint_pow(2, 100), "1267650600228229401496703205376")
  expect_identical(gpu$bigint_pow(10, 200000), paste0("1", strrep("0", 200000)))
  expect_identical(gpu$bigint_add(c("-007", "+5", "-0"), -5), c("-12", "0", "-5"))
  edges <- c("2147483648", "-2147483648", "9007199254740991")
  expect_identical(gpu$bigint_add(c(2^31, -2^31, 2^53 - 1), 0), edges)
  expect_identical(gpu$bigint_mul(1:20000, -1), as.character(-(1:20000)))
  expect_identical(there_and_back(c("-1", nines)), c("-1", nines))
  expect_error(gpu$bigint_mul(2^53, 1), "may have been rounded")
  expect_error(gpu$bigint_mul(c("1", "1e5"), 1), "element 2 is not one")
})

test_that("an integer that came as a string can go back", {
  gpu <- connected()
  drawn <- gpu$random(3, seed = "18446744073709551615")
  expect_identical(gpu$random(3, seed = drawn$seed), drawn)
  expect_identical(gpu$intt(gpu$ntt(matrix(1:8, 2))), matrix(1:8, 2))
})

test_that("Matrix's classes go in, and a dgCMatrix comes out", {
  skip_if_not_installed("Matrix")
  gpu <- connected()
  s <- Matrix::sparseMatrix(c(1, 2, 2), c(3, 1, 2), x = c(5, 6, 7), dims = c(2, 4))
  expect_identical(gpu$sparse_transpose(s), Matrix::t(s))
  expect_identical(there_and_back(s), s)
  expect_identical(there_and_back(tf_single(s)), s)
  expect_identical(gpu$sparse_from_coo(c(1, 2, 2), c(3, 1, 2), c(5, 6, 7), c(2, 4)), s)
  others <- list(
    Matrix::crossprod(s), Matrix::Diagonal(3), s > 5, methods::as(s, "TsparseMatrix"),
    methods::as(s, "nMatrix"), Matrix::drop0(s * 0)
  )
  for (x in others) expect_identical(gpu$sparse_to_dense(x), as.matrix(x) + 0)
  expect_equal(gpu$gemm(Matrix::Matrix(a), b), a %*% b)
  expect_error(gpu$sparse_from_coo(1, 1, 1i, c(1, 1)), class = "teleflop_unsupported_dtype")
})

test_that("100 MB go each way", {
  x <- matrix(seq_len(12.5e6) / 2, 5000)
  expect_true(identical(connected()$elementwise("-x", list(x = x)), -x))
})
