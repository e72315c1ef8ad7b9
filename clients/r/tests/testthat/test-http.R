test_that("a request is sent again, and its job runs once", {
  for (fault in c("429", "503", "broken", "lost")) {
    label <- unique_key()
    expect_equal(with_fault(fault, label = label)$gemm(a, b), a %*% b)
    expect_length(jobs_labelled(label), 1)
  }
})

test_that("a job that outlasts its wait is followed, and leaves no large output behind", {
  label <- unique_key()
  gpu <- with_fault("slow", label = label)
  x <- matrix(sin(1:200), 100)
  expect_equal(gpu$gemm(x, cbind(t(x), 1)), x %*% cbind(t(x), 1))
  expect_length(jobs_labelled(label), 0)
  expect_error(gpu$inv(matrix(1, 2, 2)), class = "teleflop_singular_matrix")
})

test_that("an interrupt cancels the job", {
  skip_on_os("windows")
  p <- tf_pipeline(connected())
  endless <- tf_repeat(p, list(x = 0), 1e9, function(x) list(x = p$elementwise("cos(x)", list(x = x))))
  for (wait in c(0, 25)) {
    label <- unique_key()
    status <- function() vapply(jobs_labelled(label), `[[`, "", "status")
    outcome <- tryCatch(interrupt = function(condition) "interrupted", {
      system(sprintf("(sleep 1; kill -INT %d)", Sys.getpid()), wait = FALSE)
      tf_run(endless$x, .options = list(label = label, wait = wait, timeout = 60))
    })
    expect_identical(outcome, "interrupted")
    for (i in 1:200) if (any(status() %in% c("queued", "running"))) Sys.sleep(0.1) else break
    expect_identical(status(), "cancelled")
  }
})

test_that("a wrong API key is refused", {
  skip_if(Sys.getenv("TELEFLOP_KEY") == "", "the service has no API keys")
  expect_error(tf_connect(key = "wrong")$sum(1), class = "teleflop_unauthorized")
  expect_error(tf_connect(key = "two\nlines"), "Copy it again")
})

test_that("an address must name a host", {
  expect_identical(base_url("127.0.0.1:8000/"), "http://127.0.0.1:8000")
  for (url in list("", "http://", "http:///v1", "file:///tmp", NA, 8000)) {
    expect_error(base_url(url), "must be an address")
  }
})
