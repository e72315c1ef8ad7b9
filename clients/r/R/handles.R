# Arrays that are stored on the service.

tf_upload <- function(gpu, x, alias = NULL, ttl = NULL) {
  service <- service_of(gpu)
  array <- about("x", encode(x))
  query <- c(format = if (is.null(array$layout$nnz)) "raw" else "csr", array$layout)
  if (query$dtype == "bigint") { # Only JSON tells one number from a batch of one.
    shape <- lapply(query$shape, json_number)
    array$bytes <- to_json(list(dtype = "bigint", shape = shape, text = I(as.character(x))))
    query <- list(format = "json")
  } else {
    query$shape <- paste(number_text(query$shape), collapse = ",")
  }
  query <- c(query, list(alias = alias, ttl = ttl))
  new_handle(service, request_json(service, "POST", "arrays", query, array$bytes))
}

tf_handle <- function(gpu, ref) {
  if (!is_string(ref) || !grepl("^(arr_|@)", ref)) {
    fail("ref must be one string, such as \"arr_01J...\" or \"@alias\".")
  }
  service <- service_of(gpu)
  new_handle(service, request_json(service, "GET", array_path(ref)))
}

tf_fetch <- function(x) {
  if (is_plain_list(x)) return(lapply(x, tf_fetch))
  service <- handle_service(x)
  download(service, x)
}

tf_update <- function(x, alias = NULL, ttl = NULL, shared_with = NULL) {
  service <- handle_service(x)
  changes <- structure(list(), names = character())
  if (!is.null(alias)) changes$alias <- about("alias", option(alias))
  if (!is.null(ttl)) changes$ttl <- about("ttl", option(ttl))
  if (!is.null(shared_with)) changes$shared_with <- I(unname(shared_with))
  updated <- request_json(service, "PATCH", array_path(x$ref), body = to_json(changes))
  invisible(new_handle(service, updated))
}

tf_delete <- function(x) {
  if (is_plain_list(x)) {
    lapply(x, tf_delete)
  } else {
    service <- handle_service(x)
    # A request that is sent again finds the array gone.
    tryCatch(request(service, "DELETE", array_path(x$ref)), teleflop_not_found = identity)
  }
  invisible()
}

new_handle <- function(service, array) {
  array <- array[intersect(c("ref", "dtype", "shape", "order", "nnz", "alias"), names(array))]
  array$shape <- as.numeric(array$shape)
  structure(array, service = service, class = "teleflop_handle")
}

handle_service <- function(x) {
  if (!inherits(x, "teleflop_handle")) {
    fail("x must be a handle, from tf_upload(), tf_handle() or an op with .keep = TRUE.")
  }
  attr(x, "service")
}

array_path <- function(ref) paste0("arrays/", escaped(ref))

download <- function(service, array) {
  query <- if (array$dtype == "bigint") {
    list(format = "decimal")
  } else if (is.null(array$nnz)) {
    list(format = "raw", order = array$order %||% "C")
  } else {
    list(format = "csr")
  }
  bytes <- request(service, "GET", paste0(array_path(array$ref), "/data"), query)$content
  if (array$dtype == "bigint") return(strsplit(rawToChar(bytes), "\n", fixed = TRUE)[[1]])
  stream <- rawConnection(bytes)
  on.exit(close(stream))
  decode(stream, array)
}

dim.teleflop_handle <- function(x) if (length(x$shape) > 1) narrowed(x$shape)

length.teleflop_handle <- function(x) prod(x$shape)

str.teleflop_handle <- function(object, ...) cat("", utils::capture.output(print(object)), "\n")

as.array.teleflop_handle <- function(x, ...) as.array(tf_fetch(x), ...)

as.matrix.teleflop_handle <- function(x, ...) as.matrix(tf_fetch(x), ...)

print.teleflop_handle <- function(x, ...) {
  words <- c(
    "Teleflop", if (!is.null(x$nnz)) "sparse", x$dtype,
    paste0("[", paste(number_text(x$shape), collapse = " x "), "]"),
    x$ref, if (!is.null(x$alias)) paste0("@", x$alias)
  )
  cat("<", paste(words, collapse = " "), ">\n", sep = "")
  invisible(x)
}
