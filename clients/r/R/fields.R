# An op's arguments as the fields of a request, and the arrays whose bytes go with it.

new_inputs <- function() list2env(list(arrays = list()))

# The ref of an encoded array. One that is used twice is sent once.
add_input <- function(inputs, array) {
  position <- Position(function(known) identical(known, array), inputs$arrays)
  if (is.na(position)) {
    position <- length(inputs$arrays) + 1
    inputs$arrays[[position]] <- array
  }
  input_name(position)
}

input_name <- function(position) sprintf("input_%d", position)

op_fields <- function(op, arguments, inputs) {
  has_axis <- any(c("axis", "axes") %in% names(arguments)) || length(arguments[["lengths"]]) > 1
  fields <- structure(list(), names = character())
  for (parameter in op$parameters) {
    x <- arguments[[parameter$name]]
    if (is.null(x)) next
    form <- parameter$form
    if (identical(form, "along_axis")) form <- if (has_axis) "matrix" else "vector"
    is_64_bit <- parameter$is_integer && !identical(op$dtypes, list("bigint"))
    one <- function(x) {
      if (is_64_bit && is.character(x) && all(is_decimal(x))) return(text_array(x, form))
      operand(x, form, parameter$is_integer, inputs)
    }
    fields[[parameter$name]] <- about(parameter$name, switch(parameter$kind,
      "array" = , "scalar" = one(x),
      "arrays" = unname(lapply(if (is_plain_list(x)) x else list(x), one)),
      "named arrays" = lapply(named_list(x), one),
      "integers" = unname(lapply(x, option)),
      option(x)
    ))
  }
  fields
}

is_plain_list <- function(x) is.list(x) && !is.object(x)

named_list <- function(x) {
  if (!(is_plain_list(x) || is.data.frame(x)) || !is_named(x)) {
    fail("It must be a list in which each element has a name of its own, as list(x = 1:3).")
  }
  structure(as.list(x), names = as.character(names(x)))
}

option <- function(x) {
  if (!is.atomic(x) || length(x) != 1 || is.na(x)) fail("It must be one value, and not NA.")
  if (is.object(x)) as.character(x) else if (is.numeric(x)) json_number(x) else as.vector(x)
}

# `form` is the catalogue's word for the shape that an operand is to have.
operand <- function(x, form, is_integer, inputs) {
  if (is_plain_list(x) && "result" %in% names(x)) x <- x$result
  if (inherits(x, "teleflop_handle")) return(ref_of(x$ref, x$dtype))
  if (inherits(x, "teleflop_lazy")) return(lazy_ref(x))
  # The service reads a ref, or a scalar that no double holds.
  if (is_string(x) && (form == "scalar" || !is_decimal(x))) return(as.vector(x))
  if (startsWith(form, "scalar") && !is_integer && is_plain_number(x)) return(weak_number(x))
  array <- encode(x, is_integer)
  if (is.null(array$layout$nnz)) {
    array$layout$shape <- shape_in_form(array$layout$shape, form)
  }
  ref_of(add_input(inputs, array), array$layout$dtype)
}

# R's integers never wrap around, so neither may these.
ref_of <- function(ref, dtype) {
  if (dtype == "int64") list(ref = ref, dtype = dtype, checked = TRUE) else ref
}

# 64-bit integers that no double holds, such as a seed. Values in JSON are row-major.
text_array <- function(x, form) {
  shape <- lapply(shape_in_form(shape_of(x), form), json_number)
  list(shape = shape, text = I(as.vector(aperm(as.array(x)))))
}

is_plain_number <- function(x) {
  (is.numeric(x) || is.complex(x)) && length(x) == 1 && is.finite(x) &&
    all(names(attributes(x)) == "names")
}

# A number in JSON has no dtype, so it leaves a float32 operand float32.
weak_number <- function(x) {
  if (is.complex(x)) return(sprintf("%.17g%+.17gj", Re(x), Im(x)))
  json_number(x, if (is.integer(x)) number_text(x) else sprintf("%.17e", x))
}

# R has no scalars, and %*% gives a column where it means a vector.
shape_in_form <- function(shape, form) {
  is_matrix <- length(shape) == 2
  if (is_matrix && all(shape == 1) && form %in% c("scalar", "scalar_or_vector")) return(integer())
  if (is_matrix && any(shape == 1) && endsWith(form, "vector")) return(prod(shape))
  if (length(shape) == 0 && !startsWith(form, "scalar")) 1 else shape
}
