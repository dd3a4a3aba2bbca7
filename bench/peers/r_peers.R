# mgcv, lme4, nlme and MASS as peers. peer_protocol.py describes the requests. A job takes the
# features and the targets, and returns the pass to time.

packages <- c("mgcv", "lme4", "nlme", "MASS")
for (name in packages) suppressMessages(loadNamespace(name))

jobs <- list(
  bam = function(x, y) {
    data <- data.frame(x, y = y[, 1])
    model <- reformulate(sprintf("s(X%d, bs = 'cr', k = 20)", seq_len(ncol(x))), "y")
    function() fitted(mgcv::bam(model, data = data, discrete = TRUE))[1:100]
  },
  lmer = function(x, y) {
    data <- data.frame(x = x[, 1], a = factor(x[, 2]), b = factor(x[, 3]), y = y[, 1])
    control <- lme4::lmerControl(calc.derivs = FALSE)
    function() {
      fit <- lme4::lmer(y ~ x + (1 | a) + (1 | b), data, control = control)
      c(unlist(lme4::VarCorr(fit))[c("a", "b")], sigma(fit)^2)
    }
  },
  gls = function(x, y) {
    data <- data.frame(x, y = y[, 1])
    function() coef(nlme::gls(y ~ ., data, correlation = nlme::corAR1()))
  },
  rlm = function(x, y) {
    design <- cbind(1, x)
    function() coef(MASS::rlm(design, y[, 1], method = "MM"))
  }
)

input <- file("stdin", "rb")
# R's own standard output takes only text.
output <- pipe("cat", "wb")

read_words <- function() unlist(strsplit(readLines(input, 1), " "))

read_matrix <- function(...) {
  shape <- as.integer(read_words())
  matrix(readBin(input, "double", prod(shape)), shape[1], byrow = TRUE)
}

send <- function(line, numbers = double()) {
  writeLines(line, output)
  writeBin(as.double(numbers), output)
  flush(output)
}

send(paste(packages, vapply(packages, getNamespaceVersion, ""), collapse = "; "))
while (length(words <- read_words()) > 0) {
  tryCatch(
    switch(words[1],
      prepare = {
        one_pass <- do.call(jobs[[words[2]]], lapply(seq_len(as.integer(words[3])), read_matrix))
        send("ok")
      },
      run = {
        answer <- suppressWarnings(one_pass())
        send("ok")
      },
      answer = send(c("ok", length(answer)), answer)
    ),
    error = function(problem) send(gsub("\n", " ", conditionMessage(problem)))
  )
}
