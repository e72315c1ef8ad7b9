# The service's bytes as R's values. `stream` is a connection that stands at the first of them.

decode <- function(stream, layout) {
  shape <- as.numeric(layout$shape)
  if (!is.null(layout$nnz)) return(decode_sparse(stream, layout$dtype, shape, layout$nnz))
  x <- read_values(stream, layout$dtype, prod(shape))
  if (length(shape) < 2) return(x)
  if (identical(layout$order, "F")) {
    dim(x) <- shape
    return(x)
  }
  dim(x) <- rev(shape)
  if (length(shape) == 2) t(x) else aperm(x)
}

read_values <- function(stream, dtype, n) {
  read <- function(what, size, count = n, signed = TRUE) {
    readBin(stream, what, count, size, signed, endian = "little")
  }
  words <- function(count) { # R reads -2^31 as NA.
    x <- as.double(read("integer", 4, count))
    replace(x, is.na(x), -2^31)
  }
  pairs <- function(x) matrix(x, nrow = 2)
  switch(dtype,
    float64 = read("double", 8),
    float32 = read("double", 4),
    float16 = from_float16(read("integer", 2, signed = FALSE)),
    complex128 = read("complex", 16),
    complex64 = {
      parts <- pairs(read("double", 4, 2 * n))
      complex(real = parts[1, ], imaginary = parts[2, ])
    },
    bool = as.logical(read("raw", 1)),
    int8 = , uint8 = read("integer", 1, signed = dtype == "int8"),
    int16 = , uint16 = read("integer", 2, signed = dtype == "int16"),
    int32 = narrowed(words(n)),
    uint32 = narrowed(words(n) %% 2^32),
    int64 = , uint64 = {
      halves <- pairs(words(2 * n))
      from_halves(if (dtype == "int64") halves[2, ] else halves[2, ] %% 2^32, halves[1, ] %% 2^32)
    },
    fail("This package cannot read the dtype ", dtype, ".", code = "unsupported_dtype")
  )
}

from_float16 <- function(bits) {
  exponent <- bits %/% 1024L %% 32L
  fraction <- bits %% 1024L
  x <- (fraction + 1024 * (exponent > 0)) * 2^(pmax(exponent, 1) - 25)
  x[exponent == 31] <- ifelse(fraction[exponent == 31] == 0, Inf, NaN)
  x * (1 - 2 * (bits >= 32768))
}

narrowed <- function(x) if (all(abs(x) < 2^31)) as.integer(x) else x

# high * 2^32 + low, in the first of integer, double and text that holds them all exactly.
from_halves <- function(high, low) {
  x <- high * 2^32 + low
  if (all(abs(x) < 2^53)) return(narrowed(x))
  negative <- x < 0
  high <- ifelse(negative, -high - (low > 0), high)
  low <- ifelse(negative, -low %% 2^32, low)
  rest <- high %% 1e6 * 2^32 + low # Long division by a million stays below 2^53.
  digits <- sprintf("%.0f%06.0f", high %/% 1e6 * 2^32 + rest %/% 1e6, rest %% 1e6)
  paste0(ifelse(negative, "-", ""), sub("^0+(.)", "\\1", digits))
}

# Big integers of radix 10: all their digits, and then the signed count of each.
decode_digits <- function(stream, layout) {
  n <- prod(as.numeric(layout$shape))
  if (n == 0) return(character())
  text <- rawToChar(readBin(stream, "raw", layout$nbytes - 8 * n))
  sizes <- read_values(stream, "int64", n)
  ends <- cumsum(abs(sizes))
  paste0(c("-", "0", "")[sign(sizes) + 2], substring(text, ends - abs(sizes) + 1, ends))
}

decode_sparse <- function(stream, dtype, shape, nnz) {
  if (startsWith(dtype, "complex") || max(shape, nnz) >= 2^31 - 1) {
    fail(
      "Matrix has no sparse class for complex values, or for 2^31 - 1 rows, columns or entries. ",
      "Keep this matrix on the service with .keep = TRUE, where sparse_to_dense can take it.",
      code = "unsupported_dtype"
    )
  }
  values <- read_values(stream, dtype, nnz)
  columns <- readBin(stream, "integer", nnz, endian = "little")
  offsets <- readBin(stream, "integer", shape[1] + 1, endian = "little")
  Matrix::sparseMatrix(j = columns, p = offsets, x = values, dims = shape, index1 = FALSE)
}
