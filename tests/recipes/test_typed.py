import numpy as np
import pytest

from napari_interp._recipes.typed import MAX_CHARACTERS, parse_array, parse_matrix

KERNEL = [[[0.25, -1, 2], [1.5, -4, 10]]]
MATRIX = [[1, 0.5, 0, -7], [0, 1, 0, 8], [0, 0, 2, 9], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "0.25 -1 2; 1.5 -4 10",
        "0.25 -1 2;\n1.5 -4 10;",
        "\ufeff\r\n  .25   -1  +2. \r\n3/2 -4 1e1\r\n\r\n",
        "1 / 4 -1 2\r1.5 -4 10",
        "0.25,-1,2\n1.5,-4,10",
        "0.25, -1, 2,\n1.5, -4, 10,",
        '"0.25","-1","2"\n"1.5","-4","10"\n,,',
        "0,25;-1;2\n1,5;-4;10",
        "0,25\t-1\t2\n1,5\t-4\t10\n\t\t",
        "0.25\u00a0\u22121\u00a02\n1.5 \u20134 10",
        "\uff10.25\uff0c-1\uff0c2\uff1b1.5\uff0c-4\uff0c10",
        "# edges\n0.25 -1 2  # top\n# and\n1.5 -4 10",
        "```text\n0.25 -1 2\n1.5 -4 10\n```",
        "[0.25 -1 2; 1.5 -4 10];",
        "[[0.25,-1,2], [1.5,-4, 10],]",
        "[\n\t[0.25,\n\t-1, 2],\n\n\t[1.5, -4, 10]\n]",
        "k = np.array([[0.25, -1, 2], [1.5, -4, 10]], dtype='f4')",
        "tensor([[[[[ 0.2500, -1.0000,  2.0000],\n   [ 1.5000, -4.0000, 10.0000]]]]], dtype=torch.float64)",
        str(np.array(KERNEL)),
        repr(np.float32(KERNEL)),
    ],
)
def test_spellings_of_one_kernel(text):
    assert parse_array(text, "kernel").tolist() == KERNEL


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("1", (1, 1, 1)),
        ("1,2,3", (1, 1, 3)),
        ("[1,2]", (1, 1, 2)),
        ("1\n2\n3", (1, 3, 1)),
        ("1|2|3", (3, 1, 1)),
        ("1 2; 3 4 | 5 6; 7 8", (2, 2, 2)),
        ("1 2; 3 4\n \n5 6; 7 8", (2, 2, 2)),
        ("1;2\n3;4\n;\n5;6\n7;8", (2, 2, 2)),
        (str(np.arange(1, 25).reshape(2, 3, 4)), (2, 3, 4)),
        (repr(np.arange(1, 25).reshape(4, 1, 6)), (4, 1, 6)),
    ],
)
def test_shapes(text, shape):
    found = parse_array(text, "kernel")
    assert found.shape == shape
    assert found.ravel().tolist() == list(range(1, found.size + 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("[]", "empty"),
        ("1 2; 3", "from 1 to 2 numbers"),
        ("1 2\n3 4\n\n5 6", "from 1 to 2 rows"),
        ("1;2;1", "row or a column"),
        ("0,5", "comma"),
        ("0,25\n0,5\n0,25", "comma"),
        ("0,25 0,5 0,25", "comma"),
        ("0,5, 0,5", "comma"),
        ("1,000\t2\n3\t4", "thousands"),
        ("[0,25 0,5]", "'25 0'"),
        ("1,,2", "an empty place"),
        ("#N/A,1,2\n3,4,5", "'#N/A'"),
        ("1½ 2", "'1½'"),
        ("2² 1", "'2²'"),
        ("1 nan", "'nan'"),
        ("1/0 1", "'1/0'"),
        ("1e999", "finite"),
        ("| 1 | 2 |\n| 3 | 4 |", "empty slice"),
        ("[[1, 2], 3, 4]", "brackets"),
        ("[[1, 2], [3, 4]] / 10", "brackets"),
        ("-[1, 2]", "brackets"),
        ("[[1, 2]", "brackets"),
        (str(np.ones((2, 2, 2, 2))), "three levels"),
        ("1 " * MAX_CHARACTERS, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_what_could_be_misread_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_array(text, "kernel")


@pytest.mark.parametrize(
    "unit", ["1", "11;", "1,1 ", " ", "\t", "\n", ",", ";", "]", "[", "] ", "|", "1 ", "a"]
)
@pytest.mark.parametrize("frame", ["1{}x", "[[1]{}x]", "[1]{}x", "{}[x]"])
def test_long_bad_text_is_refused(unit, frame):
    """A pattern that backtracks would not finish."""
    with pytest.raises(ValueError, match="kernel") as refusal:
        parse_array(frame.format(unit * (2**16 // len(unit))), "kernel")
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize(
    "text",
    [
        str(np.array(MATRIX)),
        str(MATRIX[:3]),
        "1 .5 0 -7 0 1 0 8 0 0 2 9 0 0 0 1",
        "1\t0,5\t0\t-7\n\n0\t1\t0\t8\n0\t0\t2\t9",
    ],
)
def test_spellings_of_one_matrix(text):
    assert parse_matrix(text).tolist() == MATRIX


@pytest.mark.parametrize("text", ["1 0 0 0 1 0 0 0 1 5 6 7", "1 0 0; 0 1 0; 0 0 1; 5 6 7", "1 0 0 5"])
def test_other_matrices_are_refused(text):
    with pytest.raises(ValueError, match="3 or 4 rows of 4"):
        parse_matrix(text)
