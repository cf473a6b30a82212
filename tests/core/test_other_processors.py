"""The scan's vector loops give the same responses when they are compiled for processors other than this one."""

import os
import platform
import subprocess
import sys

import pytest
from llvmlite import binding

_SCRIPT = """
from gmmex_core.scan import hog_vector_loops
from tests.core.test_scan import test_correlation_is_every_windows_dot_product as check

assert hog_vector_loops.LANES == 8
for count, width in (1, 2), (3, 5), (21, 6):
    check(count, width)
"""


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="these are x86 instruction sets")
@pytest.mark.parametrize(("processor", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "+sse2")])
def test_correlation_is_right_with_avx2_and_with_no_extension(processor, features):
    if "avx2" in features and not binding.get_host_cpu_features()["avx2"]:
        pytest.skip("this processor has no AVX2")
    environment = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    done = subprocess.run([sys.executable, "-c", _SCRIPT], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
