\name{tf_connect}
\alias{tf_connect}
\alias{tf_help}
\alias{teleflop}
\alias{teleflop-package}
\title{Connect to Teleflop, and Run Its Ops}
\description{
  \code{tf_connect} gives a client, which has a function for each op of the service:
  \code{gpu$gemm(a, b)}. \code{tf_help} lists the ops, or describes one.
}
\usage{
tf_connect(url = Sys.getenv("TELEFLOP_URL", "http://127.0.0.1:8000"),
           key = NULL, ...)
tf_help(gpu, op = NULL)
}
\arguments{
  \item{url}{The address of the service. Over HTTPS, the environment variable
    \env{SSL_CERT_FILE} may name a certificate to trust.}
  \item{key}{The API key. By default it is read from \env{TELEFLOP_KEY} for each request. One that
    is given here is saved with the client, and with its handles.}
  \item{...}{Options for every job: \code{device}, \code{priority}, \code{timeout}, \code{ttl},
    \code{label} and \code{optimize}.}
  \item{gpu}{A client.}
  \item{op}{The name of an op.}
}
\details{
  An op's function takes the op's fields. An operand is one of \link[=teleflop-values]{R's values},
  a \link[=tf_upload]{handle}, or a string such as \code{"@alias"}. Indices and axes count from 1.
  There are two more arguments:
  \describe{
    \item{\code{.keep}}{With \code{TRUE}, the outputs stay on the service, and come as handles.}
    \item{\code{.options}}{A named list of options for this job.}
  }
  It gives its output, or a named list if the op has several. It waits for as long as the job takes,
  and an interrupt cancels the job.
}
\section{Conditions}{
  Errors have the class \code{teleflop_error}, and warnings \code{teleflop_warning}. Each also has a
  class for its code, such as \code{teleflop_singular_matrix}, and the elements \code{code} and, where
  they apply, \code{field}, \code{step} and \code{job}.

  While the service is unavailable a request is sent again, for 15 seconds. At a quota of jobs it
  waits for up to an hour.
}
\value{
  \code{tf_connect} gives a client. \code{tf_help} only prints.
}
\seealso{\code{\link{tf_pipeline}} runs many ops as one job.}
\examples{
if (nzchar(Sys.getenv("TELEFLOP_URL"))) withAutoprint({
  gpu <- tf_connect()
  gpu$gemm(matrix(1:6, 2), matrix(1:3), alpha = 2)
  tf_help(gpu, "inv")
  tryCatch(gpu$inv(matrix(1, 2, 2)), teleflop_singular_matrix = conditionMessage)
})
}
