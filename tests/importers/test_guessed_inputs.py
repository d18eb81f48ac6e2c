"""Inputs for a fusion whose script makes none."""

import re
import unittest

from reading import DEFINED, ROOT, SCRIPT, read, read_body, read_file

PRODUCT = """
    a = fd.define_tensor([-1, -1])
    b = fd.define_tensor([-1, 8])
    scale = fd.define_scalar()
    fd.add_output(fd.ops.matmul(a, b) * scale)
"""


def given(case):
    return [recipe["sizes"] if recipe.get("scalar") is None else recipe["scalar"] for recipe in case["inputs"]]


class GuessedInputsTest(unittest.TestCase):
    def test_the_guess_is_shown(self):
        self.assertIn("Guessed: T0=1024x1024", read(DEFINED).case["notes"][1])

    def test_inputs_left_out_of_a_paste(self):
        self.assertEqual(read(DEFINED + "fd.execute(inputs)").sizes, [[1024, 1024]])

    def test_shape_option(self):
        for options, expected in {
            ("3x5",): [[3, 5], [5, 8], 0.5],
            ("[3, 5]",): [[3, 5], [5, 8], 0.5],
            ("b=7,8",): [[1024, 7], [7, 8], 0.5],
            ("1=7", "scale=2"): [[1024, 7], [7, 8], 2.0],
            ("16",): [[16, 16], [16, 8], 0.5],
        }.items():
            with self.subTest(options):
                arguments = [word for option in options for word in ("--shape", option)]
                self.assertEqual(given(read_body(PRODUCT, *arguments).case), expected)

    def test_a_shape_that_does_not_fit_is_refused(self):
        for option in ("b=7x9", "c=3x5", "2x3x4", "wide", "3x-5"):
            with self.subTest(option):
                end = read_body(PRODUCT, "--shape", option).end
                self.assertEqual((end["type"], end["kind"]), ("failure", 2))
                self.assertIn(f"--shape {option}", end["message"])

    def test_a_shape_that_is_not_needed_is_noted(self):
        self.assertIn("--shape was not used", read(SCRIPT, "--shape", "8x8").end["notes"][0])

    def test_declared_layouts_are_kept(self):
        case = read_body("fd.add_output(-fd.define_tensor([4, 5, 6], [True, None, True], stride_order=[0, 1, 2]))").case
        self.assertEqual(case["inputs"][0]["strides"], [1, 0, 4])

    def test_sizes_follow_from_the_ops(self):
        case = read_body("""
            x, y, z, w = (fd.define_tensor([-1] * rank) for rank in (2, 1, 3, 1))
            rows = fd.define_scalar(DataType.Int)
            joined = fd.ops.cat([x, fd.ops.broadcast_in_dim(y, [rows, 3], [1])], dim=1)
            fd.add_output(joined + fd.ops.reshape(z, [14, 10]))
            fd.add_output(fd.ops.slice(w, [2], [77]))
        """).case
        x, y, z, w, rows = given(case)
        self.assertEqual((x, y, z[0] * z[1] * z[2], w, rows), ([14, 7], [3], 140, [77], 14))

    def test_sizes_follow_from_the_direct_modules_cats_and_slices(self):
        case = read_body("""
            x, y, z, w = (fd.define_tensor([-1]) for _ in range(4))
            joined = fd.ops.cat([fd.ops.pad(x, [0, 20]), fd.ops.pad(y, [12, 0])], dim=0, manual_padding=True)
            end = fd.ops.maximum(0, fd.ops.minimum(z.size(0), 64))
            fd.add_output(joined)
            fd.add_output(fd.ops.slice(z, [0], [end], manual_normalization=True) * w)
        """).case
        self.assertEqual(given(case), [[12], [20], [64], [64]])

    def test_sizes_suit_a_write_in_place_and_a_top_k(self):
        case = read_body("""
            x, total = fd.define_tensor([-1, 12]), fd.define_tensor([-1])
            fd.add_output(fd.ops.sum(x, [0]), total)
            fd.add_output(fd.ops.topk(x, 2000, dim=0)[0])
        """).case
        self.assertEqual(given(case), [[4000, 12], [12]])

    def test_guesses_suit_the_largest_tensor_and_leave_no_slice_empty(self):
        case = read_body("""
            x, shape, start = fd.define_tensor([-1]), fd.define_vector(3), fd.define_scalar(DataType.Int)
            fd.add_output(fd.ops.broadcast_in_dim(x, shape, [1]))
            fd.add_output(fd.ops.slice(x, [start], [x.size(0)]))
        """).case
        *sizes, start = given(case)
        self.assertEqual(sizes, [[128], 128, 128, 128])
        self.assertLess(start, 128)

    def test_every_sample_opens_as_a_dump_with_no_sizes(self):
        def forget(match):
            return match[1] + re.sub(r"\d\d+|[2-9]", "-1", match[2])

        for sample in sorted((ROOT / "samples" / "benchmarks").glob("*.py")):
            with self.subTest(sample.name):
                function = sample.read_text().partition("\nwith FusionDefinition")[0]
                case = read(re.sub(r"(define_tensor\(shape=)(\[.*?\])", forget, function)).case
                self.assertEqual(len(case["inputs"]), len(read_file(sample).case["inputs"]))


if __name__ == "__main__":
    unittest.main()
