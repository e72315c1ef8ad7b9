# R's values as a layout and little-endian bytes, in R's own column-major order.

tf_single <- function(x) {
  if (is.data.frame(x)) x <- frame_matrix(x)
  if (inherits(x, "denseMatrix")) x <- as.matrix(x)
  is_number <- !is.object(x) && (is.numeric(x) || is.complex(x))
  if (!is_number && !inherits(x, "sparseMatrix")) fail("Only numbers have a single precision.")
  if (is.integer(x)) storage.mode(x) <- "double"
  attr(x, "Csingle") <- TRUE # as as.single() does, which drops the dimensions
  x
}

# With `is_integer`, doubles are sent as the integers that they must be.
encode <- function(x, is_integer = FALSE) {
  if (inherits(x, "sparseMatrix")) return(encode_sparse(x))
  if (inherits(x, "Matrix")) x <- as.matrix(x)
  if (inherits(x, "bigz")) x <- as.character(x)
  if (is.data.frame(x)) x <- frame_matrix(x)
  shape <- shape_of(x)
  if (is.character(x)) return(encode_bigint(x, shape))
  dtype <- dtype_of(x, is_integer)
  bytes <- switch(dtype,
    int64 = if (inherits(x, "integer64")) integer64_bytes(x) else int64_bytes(x),
    bool = as.raw(without_na(x)),
    uint8 = as.vector(x),
    float64 = , complex128 = little_endian(x),
    float32 = float32_bytes(x),
    complex64 = float32_bytes(rbind(as.vector(Re(x)), as.vector(Im(x))))
  )
  list(layout = list(dtype = dtype, shape = shape, order = "F"), bytes = bytes)
}

shape_of <- function(x) dim(x) %||% if (length(x) == 1) integer() else length(x)

# Integers go as int64, because int32 would wrap around in silence where R gives NA.
dtype_of <- function(x, is_integer) {
  if (is.logical(x)) return("bool")
  if (is.raw(x) && !is.object(x)) return("uint8")
  if (is.complex(x)) return(if (is_single(x)) "complex64" else "complex128")
  if (!is.numeric(x)) {
    fail("A value of the class ", class(x)[1], " is no array of numbers.", code = "unsupported_dtype")
  }
  if (is_integer || is.integer(x) || inherits(x, "integer64")) return("int64")
  if (is_single(x)) "float32" else "float64"
}

is_single <- function(x) isTRUE(attr(x, "Csingle"))

frame_matrix <- function(x) {
  is_number <- function(column) {
    (is.numeric(column) || is.logical(column) || is.complex(column)) && !inherits(column, "integer64")
  }
  others <- names(Filter(Negate(is_number), x))
  if (length(others)) {
    fail("The column ", others[1], " is not of R's plain numbers.", code = "unsupported_dtype")
  }
  as.matrix(x)
}

without_na <- function(x, missing = is.na(x)) {
  if (any(missing)) {
    fail(
      "Element ", which(missing)[1], " is NA, which the service's integers and logicals cannot ",
      "hold. Remove it. Where an op takes doubles, their NA is sent as NaN."
    )
  }
  x
}

little_endian <- function(x, size = NA_integer_) {
  writeBin(as.vector(unclass(x)), raw(), size, endian = "little")
}

float32_bytes <- function(x) {
  if (any(abs(x) >= 2^128 - 2^103 & is.finite(x))) {
    fail("A value is too large for single precision.", code = "overflow")
  }
  little_endian(x, 4)
}

int64_bytes <- function(x) {
  x <- as.vector(without_na(x))
  if (is.integer(x)) return(little_endian(rbind(x, -(x < 0L))))
  wrong <- which(x != trunc(x) | abs(x) >= 2^53)
  if (length(wrong)) {
    fail(
      "Element ", wrong[1], " is ", number_text(x[wrong[1]]), ", and no whole number below 2^53. ",
      "A larger double may have been rounded, so give its digits as a string."
    )
  }
  high <- floor(x / 2^32)
  low <- x - high * 2^32
  low <- low - 2^32 * (low >= 2^31)
  low[low == -2^31] <- NA # which has those bits
  little_endian(rbind(as.integer(low), as.integer(high)))
}

# bit64 keeps an int64 in the bits of a double. Its NA has those of -0.
integer64_bytes <- function(x) {
  bits <- as.vector(unclass(x))
  little_endian(without_na(bits, bits %in% 0 & 1 / bits < 0))
}

is_decimal <- function(x) grepl("^[+-]?[0-9]+\\z", x, perl = TRUE)

encode_bigint <- function(x, shape) {
  wrong <- which(!is_decimal(without_na(x)))
  if (length(wrong)) {
    fail("Strings are big integers in decimal, but element ", wrong[1], " is not one.")
  }
  digits <- sub("^[+-]?0*", "", as.vector(x), perl = TRUE)
  sizes <- nchar(digits, "bytes") * ifelse(startsWith(x, "-"), -1L, 1L)
  bytes <- c(charToRaw(paste(digits, collapse = "")), int64_bytes(as.integer(sizes)))
  layout <- list(dtype = "bigint", shape = shape, radix = 10L, nbytes = json_number(length(bytes)))
  list(layout = layout, bytes = bytes)
}

encode_sparse <- function(x) {
  single <- is_single(x)
  for (class in c("generalMatrix", "dMatrix", "RsparseMatrix")) x <- methods::as(x, class)
  values <- if (single) float32_bytes(x@x) else little_endian(x@x)
  list(
    layout = list(dtype = if (single) "float32" else "float64", shape = x@Dim, nnz = length(x@x)),
    bytes = joined(list(values, little_endian(x@j), little_endian(x@p)))
  )
}

joined <- function(pieces) unlist(pieces, use.names = FALSE)
