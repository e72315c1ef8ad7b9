# Requests to the service, with retries. Each may be sent again: a job has an Idempotency-Key.

outage_seconds <- 15
quota_seconds <- 3600
silence_seconds <- 300

base_url <- function(url) {
  if (is_string(url) && !grepl("://", url, fixed = TRUE)) url <- paste0("http://", url)
  if (!is_string(url) || !grepl("^https?://[^/?#[:space:]][^?#[:space:]]*$", url)) {
    fail("url, or TELEFLOP_URL, must be an address such as \"http://127.0.0.1:8000\".")
  }
  sub("/+$", "", url)
}

# The reply of a request that succeeded. `body` is raw.
request <- function(service, method, path, query = list(), body = NULL, headers = list(),
                    patience = outage_seconds) {
  url <- paste0(service$url, "/v1/", path, query_string(query))
  handle <- request_handle(service, method, body, headers)
  backoff <- 0.05
  first_failure <- NULL
  repeat {
    reply <- tryCatch(curl::curl_fetch_memory(url, handle), curl_error = identity)
    is_broken <- inherits(reply, "error")
    if (!is_broken && reply$status_code < 300) return(reply)
    problem <- if (is_broken) unreachable(service, reply) else refusal(service, reply)
    asked <- if (!is_broken) strtoi(header(reply, "retry-after") %||% "", 10)
    pause <- max(asked, backoff, na.rm = TRUE)
    now <- as.numeric(Sys.time())
    first_failure <- first_failure %||% now
    seconds <- if (problem$status == 429) quota_seconds else patience
    if (!problem$status %in% c(429, 502, 503, 504) || now + pause > first_failure + seconds) {
      stop(as_condition(problem, "error"))
    }
    Sys.sleep(pause)
    backoff <- min(2 * backoff, 2)
  }
}

request_json <- function(...) from_json(request(...)$content)

# For a request whose failure must not hide a result, or another failure.
tidy_up <- function(service, method, path) {
  tryCatch(request(service, method, path, patience = 2), teleflop_error = identity)
}

request_handle <- function(service, method, body, headers) {
  handle <- curl::new_handle(
    customrequest = method, followlocation = FALSE,
    low_speed_limit = 1, low_speed_time = silence_seconds
  )
  if (!is.null(body)) {
    curl::handle_setopt(handle, postfieldsize_large = length(body), postfields = body)
    headers[["Content-Type"]] <- "application/octet-stream"
  }
  certificate <- Sys.getenv("SSL_CERT_FILE")
  if (nzchar(certificate)) curl::handle_setopt(handle, cainfo = certificate)
  # Read for each request, so that a saved workspace does not hold the key.
  key <- trimws(service$key %||% Sys.getenv("TELEFLOP_KEY"))
  if (grepl("[^!-~]", key, useBytes = TRUE)) {
    fail("The API key has characters that no API key has. Copy it again.")
  }
  if (nzchar(key)) headers$Authorization <- paste("Bearer", key)
  curl::handle_setheaders(handle, .list = headers)
}

query_string <- function(query) {
  query <- Filter(Negate(is.null), query)
  if (length(query) == 0) return("")
  values <- vapply(names(query), function(name) {
    x <- about(name, option(query[[name]]))
    if (is.logical(x)) tolower(x) else as.character(x)
  }, "")
  paste0("?", paste0(escaped(names(query)), "=", escaped(values), collapse = "&"))
}

escaped <- function(text) curl::curl_escape(enc2utf8(text))

header <- function(reply, name) curl::parse_headers_list(reply$headers)[[name]]

unreachable <- function(service, error) {
  detail <- paste0("The service at ", service$url, " cannot be reached. ", conditionMessage(error))
  list(code = "unavailable", status = 503L, detail = detail)
}

refusal <- function(service, reply) {
  if (grepl("application/problem+json", reply$type, fixed = TRUE)) return(from_json(reply$content))
  status <- reply$status_code
  detail <- paste0("A proxy, or another program at ", service$url, ", answered ", status, ".")
  list(code = if (status == 413) "too_large" else "unavailable", status = status, detail = detail)
}

from_json <- function(bytes) {
  text <- rawToChar(bytes)
  Encoding(text) <- "UTF-8"
  jsonlite::parse_json(text)
}

# Numbers must already be text of the class "json", since jsonlite would round them.
to_json <- function(x) {
  charToRaw(enc2utf8(jsonlite::toJSON(x, auto_unbox = TRUE, json_verbatim = TRUE, null = "null")))
}

json_number <- function(x, text = number_text(x)) {
  if (is.finite(x)) structure(text, class = "json") else text
}

number_text <- function(x) sprintf("%.17g", as.double(x))
