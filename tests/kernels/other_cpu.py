"""Check every kernel on the CPU that numba was told it has. Run in a process of its own.

It prints the number of float32 lanes. Given target triples, it also compiles the kernels for those.
"""

import sys

import llvmlite.binding as llvm
import numpy as np
from numba.core.dispatcher import Dispatcher
from scipy.sparse import csr_array

from graphsom.kernels import (
    codebook_tiles,
    integer_screen,
    nearest,
    online,
    pairs,
    simd,
    sums,
    viterbi,
)
from tests.kernels import test_nearest, test_online, test_sums, test_viterbi


def check_answers():
    rng = np.random.default_rng(0)
    for width in 1, 5, 19, 70, 101:
        rows, prototypes = rng.normal(size=(37, width)), rng.normal(size=(21, width))
        incomplete = rows.copy()
        incomplete[:3, -1] = np.nan
        for metric in "euclidean", "cosine", "manhattan":
            test_nearest.assert_like_brute_force(incomplete, prototypes, metric)
            test_nearest.assert_like_brute_force(rows, prototypes, metric)
            test_nearest.assert_like_brute_force(rows, prototypes, metric, csr_array)
    test_nearest.test_nodes_closer_together_than_float32_can_tell("euclidean", 16)
    test_nearest.test_balls_change_no_bmu(np.float64, test_nearest.far_from_the_origin, 1)
    test_sums.test_sums_by_node(np.float32, np.asarray, missing=True, weighted=True)
    test_sums.test_power_sums(np.float32)
    test_online.check_steps("euclidean")
    test_viterbi.check_textbook_paths(priced=True)
    test_viterbi.test_a_sequence_can_come_in_portions()


def assembly_for(triple):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine()
    modules = nearest, integer_screen, online, pairs, codebook_tiles, viterbi, sums
    found = {
        each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)
    }
    for kernel in found:
        code = kernel.inspect_llvm(kernel.signatures[0])
        assert "llvm.x86" not in code
        module = llvm.parse_assembly(code)
        module.triple, module.data_layout = triple, str(machine.target_data)
        yield machine.emit_assembly(module)


if __name__ == "__main__":
    check_answers()
    for triple in sys.argv[1:]:
        assembly = "".join(assembly_for(triple))
        assert all(instruction in assembly for instruction in ("fmla\tv", ".4s", ".2d"))
    print(simd.FLOAT32_LANES)
