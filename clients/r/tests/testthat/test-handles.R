test_that("an upload serves by handle, by ref and by alias, until it is deleted", {
  gpu <- connected()
  handle <- tf_upload(gpu, a, alias = "d\u00e9j\u00e0 vu?")
  for (x in list(handle, handle$ref, "@d\u00e9j\u00e0 vu?")) expect_equal(gpu$gemm(x, b), a %*% b)
  expect_identical(as.matrix(tf_handle(gpu, "@d\u00e9j\u00e0 vu?")), a)
  expect_identical(dim(handle), dim(a))
  expect_length(handle, length(a))
  expect_output(str(list(handle)), "float64")
  expect_output(print(handle), "<Teleflop float64 \\[2 x 3\\] arr_\\w+ @d")
  tf_delete(handle)
  expect_error(tf_fetch(handle), class = "teleflop_not_found")
})

test_that("outputs stay on the service, and can be named", {
  gpu <- connected()
  x <- matrix(sin(1:30000), 300)
  kept <- gpu$qr(x, .keep = TRUE)
  expect_s3_class(kept$q, "teleflop_handle")
  expect_equal(gpu$gemm(kept$q, kept$r), x)
  expect_equal(with(tf_fetch(kept), q %*% r), x)
  expect_identical(tf_update(kept$r, alias = "r", ttl = 60, shared_with = character())$alias, "r")
  tf_delete(kept)
  expect_error(tf_handle(gpu, "@r"), class = "teleflop_not_found")
})

test_that("a wrong argument is named", {
  gpu <- connected()
  expect_error(tf_upload(gpu, a, alias = NA), "alias: It must be one value")
  expect_error(tf_upload(gpu, a, alias = c("a", "b")), "alias: It must be one value")
  expect_error(tf_fetch("@a"), "must be a handle")
  expect_error(tf_delete(a), "must be a handle")
})

test_that("a saved handle works, and does not hold the environment's API key", {
  saved <- serialize(tf_upload(connected(), a), NULL)
  expect_identical(tf_fetch(unserialize(saved)), a)
  skip_if(Sys.getenv("TELEFLOP_KEY") == "", "the service has no API keys")
  expect_length(grepRaw(Sys.getenv("TELEFLOP_KEY"), saved, fixed = TRUE), 0)
})
