# Most tests need a service, at TELEFLOP_URL.
connected <- local({
  gpu <- NULL
  function() {
    skip_if(Sys.getenv("TELEFLOP_URL") == "", "TELEFLOP_URL names no service")
    gpu <<- if (is.null(gpu)) tf_connect() else gpu
  }
})

# Through a proxy that gives each request a fault, as tests/e2e/languages/harness.py lists them.
with_fault <- function(fault, ...) {
  skip_if(Sys.getenv("TELEFLOP_FLAKY_URL") == "", "TELEFLOP_FLAKY_URL names no proxy")
  tf_connect(paste0(Sys.getenv("TELEFLOP_FLAKY_URL"), "/", fault), ...)
}

jobs_labelled <- function(label) {
  request_json(service_of(connected()), "GET", "jobs", list(label = label))$items
}

a <- matrix(c(1, 2, 3, 4, 5, 7), 2, 3)
b <- matrix(1:12 / 7, 3, 4)
