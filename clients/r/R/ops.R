# A client is a list of functions, one for each op of the service's catalogue.

tf_connect <- function(url = Sys.getenv("TELEFLOP_URL", "http://127.0.0.1:8000"), key = NULL, ...) {
  if (!is.null(key) && !is_string(key)) fail("key must be a string.")
  # An environment, so that str() and print() of whatever holds it do not show the key.
  service <- list2env(list(url = base_url(url), key = key, options = list(...)))
  catalogue <- request_json(service, "GET", "ops", patience = 2)$items
  names(catalogue) <- vapply(catalogue, `[[`, "", "name")
  service$catalogue <- catalogue
  op_functions(service, "teleflop_client", run_op, list(.keep = FALSE, .options = list()))
}

run_op <- function(service, op, arguments) {
  inputs <- new_inputs()
  job <- list(op = op$name, fields = op_fields(op, arguments, inputs))
  outputs <- run_job(service, job, inputs, arguments$.keep, arguments$.options)
  if (length(op$outputs) == 1) outputs[[1]] else outputs[unlist(op$outputs)]
}

op_functions <- function(service, class, run, more_formals = list()) {
  functions <- lapply(service$catalogue, function(op) {
    # The name begins with a dot because fields such as `c` and `length` hide any other.
    .run <- function(frame) {
      arguments <- Filter(function(x) !is.null(x) && !is.symbol(x), as.list(frame, all.names = TRUE))
      run(service, op, arguments)
    }
    fields <- lapply(op$parameters, function(p) if (p$name %in% op$required) quote(expr = ))
    names(fields) <- vapply(op$parameters, `[[`, "", "name")
    f <- as.function(c(fields, more_formals, quote(.run(environment()))))
    structure(f, class = c("teleflop_op", "function"))
  })
  structure(functions, service = service, class = c(class, "teleflop_ops"))
}

service_of <- function(gpu) {
  if (!inherits(gpu, "teleflop_ops")) fail("The first argument must come from tf_connect().")
  attr(gpu, "service")
}

# A list would take a part of a name, and give NULL for a wrong one.
`[[.teleflop_ops` <- function(x, i) {
  if (is.character(i) && !i %in% names(x)) {
    nearest <- names(x)[which.min(utils::adist(i, names(x)))]
    fail("There is no op \"", i, "\". Did you mean \"", nearest, "\"? tf_help() lists them all.")
  }
  .subset2(x, i)
}

`$.teleflop_ops` <- function(x, name) x[[name]]

print.teleflop_client <- function(x, ...) {
  cat("<Teleflop at ", service_of(x)$url, ", with ", length(x), " ops>\n", sep = "")
  invisible(x)
}
