# sctransform as an external method. Arguments: name=value pairs, and last the folder.
suppressMessages({library(Matrix); library(sctransform)})
arguments <- commandArgs(trailingOnly = TRUE)
folder <- tail(arguments, 1)
setting <- function(name) sub("^[^=]*=", "", arguments[startsWith(arguments, paste0(name, "="))])
set.seed(as.numeric(Sys.getenv("VSTBENCH_SEED")) %% .Machine$integer.max)

counts <- as(t(readMM(file.path(folder, "counts.mtx"))), "CsparseMatrix")
dimnames(counts) <- list(paste0("g", seq_len(nrow(counts))), paste0("c", seq_len(ncol(counts))))
fit <- suppressWarnings(vst(
  counts,
  vst.flavor = if (setting("version") == "2") "v2",
  n_genes = if (setting("n_genes") != "all") as.integer(setting("n_genes")),
  return_gene_attr = FALSE,
  verbosity = 0
))

# A column of R's genes-by-cells matrix is a cell, so these are the values cell after cell; NA where not modelled.
rows <- match(rownames(counts), rownames(fit$y))
output <- file(file.path(folder, "values.bin"), "wb")
for (cell in seq_len(ncol(counts))) writeBin(unname(fit$y[rows, cell]), output, endian = "little")
close(output)
