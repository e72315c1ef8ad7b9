# The catalogue as text.

tf_help <- function(gpu, op = NULL) {
  catalogue <- service_of(gpu)$catalogue
  if (is.null(op)) {
    families <- vapply(catalogue, `[[`, "", "family")
    for (family in unique(families)) {
      ops <- paste(names(catalogue)[families == family], collapse = ", ")
      writeLines(strwrap(paste0(family, ": ", ops), exdent = 4))
    }
  } else {
    print(gpu[[op]])
  }
  invisible()
}

print.teleflop_op <- function(x, ...) {
  op <- environment(x)$op
  usage <- paste0(op$name, "(", paste(names(formals(x)), collapse = ", "), ")")
  writeLines(c(
    strwrap(usage, exdent = 4), "",
    strwrap(op$description), "",
    strwrap(vapply(op$parameters, parameter_text, ""), indent = 2, exdent = 6), "",
    paste0("Gives ", paste(op$outputs, collapse = ", "), ".")
  ))
  invisible(x)
}

parameter_text <- function(parameter) {
  as_code <- function(x) deparse1(unlist(x), control = NULL)
  choices <- vapply(parameter$choices, as_code, "")
  facts <- c(
    if (length(choices)) paste(choices, collapse = " or ") else parameter$kind,
    if (!is.null(parameter$default)) paste("by default", as_code(parameter$default))
  )
  paste0(
    parameter$name, " (", paste(facts, collapse = ", "), ") ", parameter$description,
    if (parameter$is_index) " In R, indices and axes count from 1."
  )
}
