\name{tf_upload}
\alias{tf_upload}
\alias{tf_handle}
\alias{tf_fetch}
\alias{tf_update}
\alias{tf_delete}
\title{Arrays That Stay on the Service}
\description{
  A handle stands for a stored array, and serves as an operand without moving its values.
}
\usage{
tf_upload(gpu, x, alias = NULL, ttl = NULL)
tf_handle(gpu, ref)
tf_fetch(x)
tf_update(x, alias = NULL, ttl = NULL, shared_with = NULL)
tf_delete(x)
}
\arguments{
  \item{gpu}{A client, from \code{\link{tf_connect}}.}
  \item{x}{For \code{tf_upload}, one of \link[=teleflop-values]{R's values}. A lone number is stored as a
    scalar, and \code{array(2)} as a vector. Otherwise a handle, or for \code{tf_fetch} and
    \code{tf_delete} a list of them too.}
  \item{alias}{A name, by which \code{"@alias"} finds the array. \code{""} clears it.}
  \item{ttl}{The seconds for which the array is kept, from now. An upload's default is a day, and 0 is
    until it is deleted.}
  \item{ref}{\code{"arr_..."}, \code{"@alias"} or \code{"@owner/alias"}.}
  \item{shared_with}{The names of all the API keys that may read the array.}
}
\value{
  \code{tf_fetch} gives the values, and \code{tf_delete} nothing. The others give a handle, which has
  \code{ref}, \code{dtype}, \code{shape} and \code{alias}, and methods for \code{dim}, \code{length},
  \code{as.matrix} and \code{as.array}.
}
\examples{
if (nzchar(Sys.getenv("TELEFLOP_URL"))) withAutoprint({
  gpu <- tf_connect()
  a <- tf_upload(gpu, matrix(c(2, 1, 1, 3), 2))
  square <- gpu$gemm(a, a, .keep = TRUE)
  tf_fetch(square)
  tf_delete(list(a, square))
})
}
