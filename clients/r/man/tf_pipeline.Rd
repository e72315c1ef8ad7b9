\name{tf_pipeline}
\alias{tf_pipeline}
\alias{tf_run}
\alias{tf_repeat}
\title{Many Ops as One Job}
\description{
  A pipeline has the ops of a client, but they only record steps, and give lazy arrays.
  \code{tf_run} computes some of those in one job, whose intermediates stay on the device.
  \code{tf_repeat} records a loop that runs there too.
}
\usage{
tf_pipeline(gpu)
tf_run(outputs, .keep = FALSE, .options = list())
tf_repeat(p, state, times, body)
}
\arguments{
  \item{gpu}{A client, from \code{\link{tf_connect}}.}
  \item{outputs}{A lazy array, or a list of them. Only the steps that they need are sent.}
  \item{.keep}{With \code{TRUE}, the outputs stay on the service, and come as handles.}
  \item{.options}{A named list of options for the job, as \code{\link{tf_connect}} takes them.}
  \item{p}{A pipeline.}
  \item{state}{A named list of the first values of what goes from pass to pass.}
  \item{times}{The most passes.}
  \item{body}{A function of the state's names, and if it likes of \code{index}: the pass, from 1.
    It gives a named list of the next state. That may also have \code{until}, a scalar that ends the
    loop, and \code{collect}, a named list of lazy arrays to stack over the passes.}
}
\details{
  \code{body} is called once, and each step that is recorded meanwhile is in the loop. So
  \code{\link{force}} an argument of your own function that only \code{body} uses.
}
\value{
  \code{tf_run} gives \code{outputs}, with values in place of the lazy arrays. \code{tf_repeat} gives a
  named list of lazy arrays: the last state, what was collected, and \code{iterations}.
}
\examples{
if (nzchar(Sys.getenv("TELEFLOP_URL"))) withAutoprint({
  p <- tf_pipeline(tf_connect())
  p$random(1000, seed = 1) |> p$sort() |> p$take(1:3) |> tf_run()

  root <- tf_repeat(p, list(x = 1), 6, function(x) {
    list(x = p$elementwise("(x + 2 / x) / 2", list(x = x)))
  })
  tf_run(root$x)
})
}
