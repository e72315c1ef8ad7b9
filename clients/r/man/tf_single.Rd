\name{tf_single}
\alias{tf_single}
\alias{teleflop-values}
\title{R's Values on the Service}
\description{
  Vectors, matrices and arrays go to the service, and come back, with their elements where R has
  them. Names are dropped. \code{tf_single} marks numbers to be sent in single precision.
}
\usage{
tf_single(x)
}
\arguments{
  \item{x}{Real or complex numbers, dense or sparse.}
}
\details{
  \tabular{ll}{
    \strong{In R} \tab \strong{Is sent as} \cr
    double, complex, logical, raw \tab float64, complex128, bool, uint8 \cr
    integer, and \pkg{bit64}'s integer64 \tab int64 \cr
    strings of digits, and \pkg{gmp}'s bigz \tab big integers \cr
    a sparse matrix of \pkg{Matrix} \tab a sparse matrix \cr
    a data frame of numbers \tab a matrix
  }
  Floats come back as doubles, sparse matrices as \code{dgCMatrix}, and big integers as strings.
  Other integers come as the first of integer, double and character that holds them all exactly.

  The service has no \code{NA}. Among doubles it is a \code{NaN} there, so it may come back as
  either, and a comparison with it is not \code{NA}. Among integers and logicals it is an error.
}
\value{\code{x}, with the attribute that \code{\link{as.single}} sets.}
\examples{
if (nzchar(Sys.getenv("TELEFLOP_URL"))) withAutoprint({
  gpu <- tf_connect()
  print(gpu$inv(tf_single(diag(3, 2)))$result, digits = 10)
  gpu$bigint_pow(2, 100)
})
}
