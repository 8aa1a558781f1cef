"""Every table of the benchmark page, in its order. It takes some hours.

python -m benchmarks [--avx2] [SCRIPT ...]
"""

import argparse
import os
import subprocess
import sys

from .workloads import WORK

SCRIPTS = {
    "speed": [[]],
    "yarn": [[]],
    "quality": [[]],
    "vectors": [
        ["speed", f"--plot={WORK}/vectors.png"],
        ["speed", "--sets=xlmr"],
        ["speed", "--sets=patches", "--sides=hierarchical,low,medium"],
        ["speed", "--sets=patches-tall,mid,wide,manyk", "--sides=medium"],
        ["recall", "--sets=fashion,sentences,tokens,xlmr"],
        ["probes", "--sets=fashion,sentences,tokens,xlmr"],
        ["huge", "--runtime=cluster"],
        ["huge", "--runtime=connect"],
    ],
    "family.balanced": [[]],
    "family.groups": [[]],
    "segments": [["raw"], ["labelled"], ["warm"]],
    "serving": [[]],
    "overheads": [[]],
    "csv_job": [[]],
    "insights": [[]],
    "everything": [[]],
    "family.distances": [[]],
    "family.choosing": [["sweep"], ["bisecting"], ["accuracy"]],
    "family.shapes": [[]],
}
# Holds every side to AVX2, which is all that most clusters have.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "JAVA_TOOL_OPTIONS": "-XX:UseAVX=2",
}
IN_USE = """
import faiss, threadpoolctl
from kmeans_spark.kernels import simd
blas = {each.get("architecture") for each in threadpoolctl.threadpool_info()} - {None}
print(f"Ours: {simd.BYTE_PRODUCT}. OpenBLAS: {blas}. FAISS: {faiss.get_compile_options()}")
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    parser.add_argument("scripts", nargs="*", metavar="SCRIPT", help=", ".join(SCRIPTS))
    arguments = parser.parse_args()
    os.environ.update(AVX2 if arguments.avx2 else {})
    subprocess.run([sys.executable, "-c", IN_USE], check=True)
    failed = [
        name
        for name in arguments.scripts or SCRIPTS
        for words in SCRIPTS[name]
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *words]).returncode
    ]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
