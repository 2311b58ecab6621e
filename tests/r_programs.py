import os
import shutil
import subprocess
from functools import cache


@cache
def rscript_with(package, version):
    """The first on the PATH that has it: a system's own R often has an older Seurat than another beside it."""
    script = f'quit(status = packageVersion("{package}") < "{version}")'
    for rscript in filter(None, (shutil.which("Rscript", path=folder) for folder in os.get_exec_path())):
        if subprocess.run([rscript, "-e", script], capture_output=True).returncode == 0:
            return rscript
    return None
