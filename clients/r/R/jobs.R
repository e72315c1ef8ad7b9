# A job from its submission to its outputs.

length_header <- "inference-header-content-length"

# The outputs by name: R's values, or with `keep` their handles.
run_job <- function(service, job, inputs, keep, options) {
  if (!isTRUE(keep) && !isFALSE(keep)) fail(".keep must be TRUE or FALSE.")
  options <- utils::modifyList(
    about("...", named_list(service$options)), about(".options", named_list(options %||% list()))
  )
  # A call that does not wait becomes an ordinary job, whose outputs are stored.
  if (keep) options[c("wait", "max_reply_bytes")] <- 0
  if (!is.null(options$index_base)) fail("index_base is no option: in R, indices count from 1.")
  reply <- send_call(service, job, inputs$arrays, c(options, index_base = 1))
  stream <- rawConnection(reply$content)
  on.exit(close(stream))
  start <- as.numeric(header(reply, length_header))
  reply$content <- NULL
  job <- await_job(service, from_json(readBin(stream, "raw", start)))
  if (job$status != "succeeded") stop(as_condition(c(job$error, job = job$id), "error"))
  outputs <- lapply(job$outputs, function(output) {
    if (keep) return(new_handle(service, output))
    if (is.null(output$offset)) return(download(service, output))
    seek(stream, start + output$offset)
    if (output$dtype == "bigint") carried_bigint(service, stream, output) else decode(stream, output)
  })
  # The service does the same once a call's reply has carried large outputs.
  were_stored <- any(vapply(job$outputs, function(output) is.null(output$offset), NA))
  if (!keep && were_stored && utils::object.size(outputs) > 2^16) {
    tidy_up(service, "DELETE", paste0("jobs/", job$id))
  }
  for (problem in job$warnings) warning(as_condition(c(problem, job = job$id), "warning"))
  outputs
}

send_call <- function(service, job, arrays, query) {
  job$inputs <- lapply(seq_along(arrays), function(position) {
    layout <- arrays[[position]]$layout
    layout$shape <- lapply(layout$shape, json_number)
    c(name = input_name(position), layout)
  })
  json <- to_json(job)
  headers <- list("Idempotency-Key" = unique_key())
  headers[[length_header]] <- number_text(length(json))
  body <- joined(c(list(json), lapply(arrays, `[[`, "bytes")))
  request(service, "POST", "calls", query, body, headers)
}

# sample() would move the user's random stream, and repeat itself after set.seed().
unique_key <- function() sprintf("r-%.6f-%s", as.numeric(Sys.time()), basename(tempfile("")))

# The job once it has ended. Leaving before that, as by an interrupt, cancels it.
await_job <- function(service, job) {
  path <- paste0("jobs/", job$id)
  is_pending <- function() job$status %in% c("queued", "running")
  on.exit(if (is_pending()) tidy_up(service, "POST", paste0(path, "/cancel")))
  while (is_pending()) job <- request_json(service, "GET", path, list(wait = 25, values = "base64"))
  job
}

# R cannot turn binary words into digits in less than quadratic time, so the service does.
carried_bigint <- function(service, stream, output) {
  if (identical(output$radix, 10L)) return(decode_digits(stream, output))
  if (is.null(output$ref)) {
    query <- list(format = "words", dtype = "bigint", shape = unlist(output$shape))
    output <- request_json(service, "POST", "arrays", query, readBin(stream, "raw", output$nbytes))
    on.exit(tidy_up(service, "DELETE", array_path(output$ref)))
  }
  download(service, output)
}
