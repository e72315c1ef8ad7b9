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
  url <- paste0(Sys.getenv("TELEFLOP_FLAKY_URL"), "/", fault)
  if (fault == "broken") return(tf_connect(url, ...))
  # That one shows that the catalogue is asked for again, so the others need not wait for it.
  gpu <- connected()
  service <- list2env(list(url = url, options = list(...), catalogue = service_of(gpu)$catalogue))
  op_functions(service, "teleflop_client", run_op, list(.keep = FALSE, .options = list()))
}

jobs_labelled <- function(label) {
  request_json(service_of(connected()), "GET", "jobs", list(label = label))$items
}

a <- matrix(c(1, 2, 3, 4, 5, 7), 2, 3)
b <- matrix(1:12 / 7, 3, 4)
