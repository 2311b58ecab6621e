# scran as an external method. Its last argument is the folder.
suppressMessages({library(Matrix); library(scran)})
folder <- tail(commandArgs(trailingOnly = TRUE), 1)

counts <- as(readMM(file.path(folder, "counts.mtx")), "CsparseMatrix")
factors <- calculateSumFactors(t(counts))
invisible(writeMM(log1p(counts / factors), file.path(folder, "values.mtx")))
