# Time one job in R. Arguments: the input's folder, the result's file, the threads, the job and its own.
suppressMessages(library(Matrix))
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name, type) {
  path <- file.path(arguments[1], name)
  readBin(path, type, file.size(path) / 4, size = 4)
}
shape <- read("shape", "integer")
counts <- new("dgCMatrix", i = read("indices", "integer"), p = read("indptr", "integer"), x = read("data", "double"),
              Dim = rev(shape), Dimnames = list(paste0("g", seq_len(shape[2])), paste0("c", seq_len(shape[1]))))
cells <- read.csv(file.path(arguments[1], "cells.csv"), row.names = 1, stringsAsFactors = TRUE)
rownames(cells) <- colnames(counts)
threads <- as.integer(arguments[3])
options(future.globals.maxSize = Inf, future.rng.onMisuse = "ignore")
future::plan("multicore", workers = threads)

vst <- function(version, ...) sctransform::vst(counts, vst.flavor = if (version == "v2") "v2", verbosity = 0, ...)
variances <- function(version, ...) vst(version, ...)$gene_attr$residual_variance
lean <- function(version) vst(version, residual_type = "none", return_cell_attr = TRUE)

# Each job: the packages to load first, the work that is timed, and the digest of its result.
job <- function(packages, work, digest = identity) list(packages = packages, work = work, digest = digest)
sct <- c("sctransform", "glmGamPoi")
jobs <- list(
  variances = job(sct, variances),
  matrix = job(sct, function(version) vst(version, return_gene_attr = FALSE)$y, matrixStats::rowVars),
  lean = job(sct, function(version) {
    floor <- if (version == "v2") (median(counts@x) / 5)^2 else -Inf
    sctransform::get_residual_var(lean(version), counts, min_variance = floor, verbosity = 0)
  }),
  covariate = job(sct, function() variances("v1", cell_attr = cells, latent_var = c("log_umi", "covariate"))),
  batch = job(sct, function() variances("v1", cell_attr = cells, batch_var = "sample")),
  unregularised = job(sct, function() variances("v1", do_regularize = FALSE)),
  corrected = job(sct, function() sctransform::correct_counts(lean("v2"), counts, verbosity = 0), rowSums),
  fitted = job("glmGamPoi", function() {
    fit <- glmGamPoi::glm_gp(counts, size_factors = colSums(counts) / mean(colSums(counts)), on_disk = FALSE)
    alpha <- fit$overdispersion_shrinkage_list$dispersion_trend
    residuals <- (as.matrix(counts) - fit$Mu) / sqrt(fit$Mu + alpha * fit$Mu^2)
    matrixStats::rowVars(pmin(pmax(residuals, -sqrt(ncol(counts))), sqrt(ncol(counts))))
  }),
  size_factors = job("scran", function() scran::calculateSumFactors(counts, BPPARAM = BiocParallel::MulticoreParam(threads))),
  trend = job("scran", function() scran::modelGeneVar(scuttle::normalizeCounts(counts))$bio, function(bio) order(-bio)[1:2000] - 1),
  glmpca = job("glmpca", function() glmpca::glmpca(as.matrix(counts), 10), function(fit) tail(fit$dev, 1))
)

chosen <- jobs[[arguments[4]]]
for (name in chosen$packages) suppressMessages(loadNamespace(name))
set.seed(0)
invisible(gc())
seconds <- system.time(result <- suppressWarnings(do.call(chosen$work, as.list(arguments[-(1:4)]))))[["elapsed"]]
writeBin(c(seconds, as.vector(chosen$digest(result))), arguments[2])
