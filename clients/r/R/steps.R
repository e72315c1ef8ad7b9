# Recorded steps as the JSON of a job.

tf_run <- function(outputs, .keep = FALSE, .options = list()) {
  lazies <- lazies_in(outputs)
  if (length(lazies) == 0) fail("outputs must be a pipeline's lazy array, or a list of them.")
  steps <- needed_steps(lazies)
  # Ids go by position, so the service finds the plan of a pipeline that comes again.
  for (position in seq_along(steps)) {
    steps[[position]]$id <- paste0(steps[[position]]$kind, "_", position)
  }
  on.exit(for (step in steps) step$id <- NULL)
  inputs <- new_inputs()
  job <- list(steps = steps_json(steps, NULL, inputs), outputs = unique(lapply(lazies, lazy_ref)))
  values <- run_job(steps[[1]]$service, job, inputs, .keep, .options)
  filled <- function(x) {
    if (is_plain_list(x)) return(lapply(x, filled))
    if (inherits(x, "teleflop_lazy")) values[[lazy_ref(x)]] else x
  }
  filled(outputs)
}

lazies_in <- function(x) {
  if (inherits(x, "teleflop_lazy")) return(list(x))
  if (is_plain_list(x)) do.call(c, lapply(unname(x), lazies_in))
}

# In the order in which they were recorded. Recursion would overflow R's stack on a long chain.
needed_steps <- function(lazies) {
  found <- new.env()
  steps <- lapply(lazies, `[[`, "step")
  while (length(steps)) {
    step <- steps[[1]]
    steps <- steps[-1]
    if (is.null(found[[number_text(step$number)]])) {
      found[[number_text(step$number)]] <- step
      steps <- c(steps, step$slots, lapply(lazies_in(step$arguments), `[[`, "step"))
    }
  }
  mget(names(found)[order(as.numeric(names(found)))], found)
}

# Those directly inside `loop`, or with NULL outside any.
steps_json <- function(steps, loop, inputs) {
  own <- Filter(function(step) identical(step$loop, loop) && step$kind != "state", steps)
  lapply(unname(own), function(step) {
    json <- list(id = step$id)
    json[[step$kind]] <- if (step$kind == "repeat") {
      loop_fields(step, steps, inputs)
    } else {
      op_fields(step$op, step$arguments, inputs)
    }
    json
  })
}

loop_fields <- function(loop, steps, inputs) {
  arguments <- loop$arguments
  one <- function(x) operand(x, "scalar_or_matrix", FALSE, inputs)
  by_id <- function(state) {
    ids <- vapply(loop$slots[names(state)], `[[`, "", "id")
    structure(lapply(state, one), names = unname(ids))
  }
  fields <- list(
    steps = steps_json(steps, loop, inputs), times = arguments$times,
    state = about("state", by_id(arguments$state)), `next` = by_id(arguments$`next`),
    collect = unique(lapply(unname(arguments$collect), lazy_ref))
  )
  if (!is.null(arguments$until)) fields$until <- about("until", one(arguments$until))
  fields
}

lazy_ref <- function(x) {
  if (is.null(x$step$id)) fail("A lazy array has no values until tf_run() computes it.")
  output <- if (is.environment(x$output)) x$output$id else x$output
  if (output == "result") x$step$id else paste0(x$step$id, ".", output)
}
