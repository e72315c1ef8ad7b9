# The service's problems, and our own, as R's conditions.

# `type` is "error" or "warning". A problem has at least `code` and `detail`.
as_condition <- function(problem, type) {
  classes <- c(paste0("teleflop_", c(problem$code, type)), type, "condition")
  structure(c(list(message = problem$detail, call = NULL), problem), class = classes)
}

fail <- function(..., code = "invalid_request") {
  stop(as_condition(list(code = code, detail = paste0(...)), "error"))
}

# Evaluates `value`, and names the field in any refusal of it.
about <- function(field, value) {
  tryCatch(value, teleflop_error = function(error) {
    error$message <- error$detail <- paste0(field, ": ", error$detail)
    error$field <- field
    stop(error)
  })
}

`%||%` <- function(x, default) if (is.null(x)) default else x

is_string <- function(x) is.character(x) && length(x) == 1 && !is.na(x)

is_named <- function(x) {
  length(x) == 0 || !is.null(names(x)) && all(nzchar(names(x))) && !anyDuplicated(names(x))
}
