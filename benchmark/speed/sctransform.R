# Time R's sctransform. Arguments: the input's folder, the result's file, v1 or v2, the output, and the threads.
suppressMessages({library(Matrix); library(sctransform)})
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name, type) {
  path <- file.path(arguments[1], name)
  readBin(path, type, file.size(path) / 4, size = 4)
}
shape <- read("shape", "integer")
counts <- new("dgCMatrix", i = read("indices", "integer"), p = read("indptr", "integer"), x = read("data", "double"),
              Dim = rev(shape), Dimnames = list(paste0("g", seq_len(shape[2])), paste0("c", seq_len(shape[1]))))
flavor <- if (arguments[3] == "v2") "v2"
if (arguments[3] == "v2") invisible(loadNamespace("glmGamPoi"))
options(future.globals.maxSize = Inf, future.rng.onMisuse = "ignore")
future::plan("multicore", workers = as.integer(arguments[5]))
set.seed(0)
invisible(gc())

seconds <- system.time(suppressWarnings({
  if (arguments[4] == "lean") {
    fit <- vst(counts, vst.flavor = flavor, residual_type = "none", return_cell_attr = TRUE, verbosity = 0)
    floor <- if (arguments[3] == "v2") (median(counts@x) / 5)^2 else -Inf
    variances <- get_residual_var(fit, counts, min_variance = floor, verbosity = 0)
  } else {
    fit <- vst(counts, vst.flavor = flavor, return_gene_attr = arguments[4] == "variances", verbosity = 0)
    variances <- fit$gene_attr$residual_variance
  }
}))[["elapsed"]]
if (arguments[4] == "matrix") variances <- matrixStats::rowVars(fit$y)
writeBin(c(seconds, as.vector(variances)), arguments[2])
