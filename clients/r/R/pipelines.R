# A pipeline's ops only record steps. tf_run() sends those that its outputs need, as one job.

# How many steps there have been, and the loop whose body is being recorded.
recording <- list2env(list(count = 0, loop = NULL))

tf_pipeline <- function(gpu) {
  op_functions(service_of(gpu), "teleflop_pipeline", function(service, op, arguments) {
    step <- new_step(service, op$name, arguments, op = op)
    outputs <- sapply(unlist(op$outputs), new_lazy, step = step, simplify = FALSE)
    if (identical(names(outputs), "result")) outputs$result else outputs
  })
}

tf_repeat <- function(p, state, times, body) {
  service <- service_of(p)
  state <- about("state", named_list(state))
  if (any(names(state) %in% c("index", "until", "collect", "iterations"))) {
    fail("A state cannot be named index, until, collect or iterations.")
  }
  loop <- new_step(service, "repeat", list(state = state, times = about("times", option(times))))
  pass <- record_pass(loop, body)
  unknown <- setdiff(names(pass), c(names(state), "until", "collect"))
  if (length(unknown)) fail("body gave ", unknown[1], ", which is no state, until or collect.")
  collect <- about("collect", named_list(pass[["collect"]] %||% list()))
  if (!all(vapply(collect, inherits, NA, "teleflop_lazy"))) fail("collect takes only lazy arrays.")
  collect <- lapply(collect, collectable, loop = loop)
  loop$arguments[c("next", "until", "collect")] <- list(
    pass[intersect(names(pass), names(state))], pass[["until"]], collect
  )
  loop$number <- recording$count <- recording$count + 1 # It follows all that its body reads.
  c(
    lapply(loop$slots, new_lazy, step = loop),
    lapply(collect, function(lazy) new_lazy(lazy$step, loop)),
    list(iterations = new_lazy("iterations", loop))
  )
}

record_pass <- function(loop, body) {
  if (!is.function(body)) fail("body must be a function of the state.")
  within_loop(loop, {
    loop$slots <- sapply(names(loop$arguments$state), function(name) {
      new_step(loop$service, "state", list())
    }, simplify = FALSE)
    arguments <- lapply(loop$slots, new_lazy, output = "result")
    # In an inner loop the ref "index" would mean that loop's, so a step takes its value here.
    if ("index" %in% names(formals(body))) arguments$index <- copied("index", loop$service)
    about("The value of body", named_list(do.call(body, arguments)))
  })
}

# A loop collects only the results of its own steps.
collectable <- function(x, loop) {
  is_own <- identical(x$step$loop, loop) && !is.null(x$step$op) && x$output == "result"
  if (is_own) x else within_loop(loop, copied(x, loop$service))
}

within_loop <- function(loop, value) {
  outer <- recording$loop
  on.exit(recording$loop <- outer)
  recording$loop <- loop
  value
}

copied <- function(x, service) {
  arguments <- list(expr = "x", args = list(x = x))
  new_lazy("result", new_step(service, "elementwise", arguments, op = service$catalogue$elementwise))
}

new_step <- function(service, kind, arguments, op = NULL) {
  step <- list2env(list(service = service, kind = kind, arguments = arguments, op = op))
  step$loop <- recording$loop
  step$number <- recording$count <- recording$count + 1
  step
}

# `output` is a name. For a loop it may be the step of a state, or a step that it collects.
new_lazy <- function(output, step) {
  structure(list(step = step, output = output), class = "teleflop_lazy")
}

print.teleflop_pipeline <- function(x, ...) {
  cat("<Teleflop pipeline for ", service_of(x)$url, ">\n", sep = "")
  invisible(x)
}

print.teleflop_lazy <- function(x, ...) {
  cat("<Teleflop lazy array from ", x$step$kind, ": tf_run() computes it>\n", sep = "")
  invisible(x)
}
