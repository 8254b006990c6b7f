"""Small files typed by hand, in the forms that tools and people write."""

import codecs
import gzip
import itertools
import math
import random

import numpy as np
import pytest

import pgm

ROWS = [
    "(High, yes) 0.6, 0.4;",
    "(High, no) 0.1, 0.9;",
    "(Medium, yes) 0.7, 0.3;",
    "(Medium, no) 0.2, 0.8;",
    "(Low, yes) 1, 0;",
    "(Low, no) 0.35, 0.65;",
]


def bif(rows=ROWS):
    return """network garden { }
variable Sun { type discrete [ 3 ] { High, Medium, Low }; }
variable Rain { type discrete [ 2 ] { yes, no }; }
variable Wet { type discrete [ 2 ] { wet, dry }; }
probability ( Sun ) { table 0.5, 0.3, 0.2; }
probability ( Rain ) { table 0.25, 0.75; }
probability ( Wet | Sun, Rain ) {
""" + "\n".join([*rows, "}\n"])


NET = """net { }
node Sun { states = ("High" "Medium" "Low"); label = "50% {sun}; \\"bright\\""; }
discrete node Rain { states = ("yes" "no"); } % it's "wet
node Wet { states = (wet dry); }
potential (Sun |) { data = (5 3 2); }
potential (Rain) { data = (0.25 0.75); }
potential (Wet | Sun Rain) { data = (((6 4) (1 9)) ((7 3) (2 8)) ((1 0) (35 65))); }
"""
XML = """<?xml version="1.0"?>
<BIF VERSION="0.3"><NETWORK><NAME>garden</NAME>
<VARIABLE><NAME>Sun</NAME><OUTCOME>High</OUTCOME><OUTCOME>Medium</OUTCOME><OUTCOME>Low</OUTCOME></VARIABLE>
<VARIABLE><NAME> Rain </NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>Wet</NAME><OUTCOME>wet</OUTCOME><OUTCOME>dry</OUTCOME></VARIABLE>
<DEFINITION><FOR>Sun</FOR><TABLE>0.5 0.3 <!-- low --> 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>Rain</FOR><TABLE>0.25 0.75</TABLE></DEFINITION>
<DEFINITION><FOR>Wet</FOR><GIVEN>Sun</GIVEN><GIVEN>Rain</GIVEN>
<TABLE>.6 .4 .1 .9 .7 .3 .2 .8 1 0 .35 .65</TABLE></DEFINITION>
</NETWORK></BIF>
"""
UAI = "BAYES\n3\n3 2 2\n3\n1 0\n1 1\n3 0 1 2\n3 .5 .3 .2\n2 .25 .75\n12 .6 .4 .1 .9 .7 .3 .2 .8 1 0 .35 .65\n"
XDSL = """<?xml version="1.0" encoding="UTF-8"?>
<smile version="1.0" id="garden"><nodes>
<cpt id="Sun"><state id="High"/><state id="Medium"/><state id="Low"/><probabilities>.5 .3 .2</probabilities></cpt>
<cpt id="Rain"><state id="yes"/><state id="no"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="Wet"><state id="wet"/><state id="dry"/><property id="source">a guess</property><parents>Sun Rain</parents>
<probabilities>.6 .4 .1 .9 .7 .3 .2 .8 1 0 .35 .65</probabilities></cpt>
</nodes><extensions><genie app="GeNIe 4.1"><submodel id="sky"><node id="Sun"><name>A &amp; B</name></node></submodel>
</genie></extensions></smile>
"""
DNE = r"""// ~->[DNET-1]->~
bnet garden { comment = "a \"node { x; // \
    y"; visual V1 { nodefont = font {shape= "Arial"; size= 9;}; NodeSet Node {BuiltIn = 1;}; };
param TITLE1 { kind = CONSTANT; discrete = FALSE; title = "Garden"; };
node Sun { kind = NATURE; discrete = TRUE; states = (High, Medium, Low); parents = (); probs = (0.5, 0.3, 0.2); };
node Rain { states = (yes, no); probs = (0.25, 0.75); belief = (1, 0); user U1 { probs = "none"; }; };
node Wet { states = (wet, dry); inputs = (, r); parents = (Sun, Rain); /* by Sun */ probs =
    // wet dry           // Sun    Rain
    (((.6, .4), (.1, .9)), // High
     ((.7, .3), (.2, .8)), // Medium
     ((1, 0), (.35, .65))); // Low ;
    visual V1 { link 1 { path = ((1, 2), (3, 4)); }; };
    };
};
"""
TEXTS = {"bif": bif(), "net": NET, "xml": XML, "uai": UAI, "xdsl": XDSL, "dne": DNE}
SAVED = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("suffix", TEXTS)
def test_a_file_reads_the_same_however_it_was_saved(suffix, saved, read_text, garden):
    net = read_text(SAVED[saved](TEXTS[suffix]), suffix.upper() + (".gz" if saved == "gzip" else ""))
    for found, expected in zip(net.variables, garden.variables, strict=True):
        np.testing.assert_allclose(net.tables[found.name], garden.tables[expected.name])
        assert suffix == "uai" or (found.name, found.states) == (expected.name, expected.states)


@pytest.mark.parametrize(
    "rows",
    [
        *(random.Random(seed).sample(ROWS, 6) for seed in range(8)),
        ROWS[::2] + ROWS[1::2],
        [row.replace(",", "") for row in ROWS],
        ["table .6 .1 .7 .2 1 .35 .4 .9 .3 .8 0 .65;"],
        [*ROWS[:2], "default .7 .3;", *ROWS[3:]],
        ["property source = file://a/b;", 'property "a; {b} // c";', "/* (Low, no) 1, 0;\n */", *ROWS, '// "'],
    ],
)
def test_bif_rows_go_by_label(rows, read_text, garden, assert_same_network):
    assert_same_network(read_text(bif(rows), "bif"), garden)


@pytest.mark.parametrize("suffix", ["bif", "net", "xml", "xdsl", "dne"])
def test_accented_names(suffix, read_text):
    net = read_text(TEXTS[suffix].replace("Sun", "Été").replace("Medium", "Mäßig"), suffix)
    assert net["Été"].states == ("High", "Mäßig", "Low")
    assert net.tables["Wet"][1, 0, 0] == pytest.approx(0.7)


def test_bif_names_with_spaces_and_intervals_as_pgmpy_writes_them(read_text):
    text = bif().replace("Sun", "Sun hours").replace("High", "very high").replace("Low", "(0.5, 1]")
    net = read_text(text, "bif")
    assert net["Sun hours"].states == ("very high", "Medium", "(0.5, 1]")
    assert net.tables["Wet"][2, 1, 0] == pytest.approx(0.35)


@pytest.mark.parametrize(
    ("suffix", "states"),
    [
        ("bif", ("", "Medium", "Low")),
        ("bif", ("High", "very high", "")),
        ("bif", ("(1,500, 20]", "(20,500, 30]", "[30,40)")),
        ("bif", ("1,500", "2,000", "]1,2]")),
        ("net", ("(-inf;1[", "[1;2.5[", "[2.5;1e+09]")),
        ("net", ("(0, 1]", "(1,2]", "[2, 3)")),
        ("net", ("<5", "5-7", ">=7")),
    ],
)
def test_unquoted_states_are_read_and_written_again(suffix, states, read_text, garden, tmp_path, assert_same_network):
    text = TEXTS[suffix].replace('"High" "Medium" "Low"', "High Medium Low ")
    for old, new in zip(garden["Sun"].states, states, strict=True):
        text = text.replace(old, new)
    net = read_text(text, suffix)
    assert net["Sun"].states == states
    np.testing.assert_allclose(net.tables["Wet"], garden.tables["Wet"])
    for written in ("bif", "net", "xmlbif"):
        pgm.write(net, path := tmp_path / f"again.{written}")
        assert_same_network(pgm.read(path), net)


WRAPPED = {
    "bif": bif().replace("garden { }", 'garden { property "by me";') + "}\n",
    "net": NET.replace("net { }", 'class Garden { inputs = (); HR_Desc = "}";') + "} % class Garden\n",
}


@pytest.mark.parametrize("suffix", WRAPPED)
def test_one_block_may_enclose_the_network(suffix, read_text, garden, assert_same_network):
    assert_same_network(read_text(WRAPPED[suffix], suffix), garden)
    with pytest.raises(pgm.FormatError, match=r"line 1: .*closing brace"):
        read_text(WRAPPED[suffix].rpartition("}")[0], suffix)
    with pytest.raises(pgm.FormatError, match=r"line 3: .*twice"):
        read_text(
            WRAPPED[suffix].replace("no", "yes", 1) if suffix == "bif" else WRAPPED[suffix].replace('"no"', "yes"),
            suffix,
        )


@pytest.mark.parametrize("text", [WRAPPED["net"] * 2, WRAPPED["net"].replace("node Wet", "instance Wet : Lawn ()")])
def test_hugin_classes_that_use_others_are_refused(text, read_text):
    with pytest.raises(pgm.FormatError, match="instances and further classes"):
        read_text(text, "net")


def trial(dose, cured):
    nodes = "node Dose { states = (low high); } node Cured { states = (no yes); }"
    return f"{nodes}\npotential (Dose) {{ data = ({dose}); }}\npotential (Cured | Dose) {{\ndata = ({cured}); }}"


@pytest.mark.parametrize(
    ("dose", "cured", "expected"),
    [
        ("40.0 0.0", "(30.0 10.0) (0.0 0.0)", [[0.75, 0.25], [0.5, 0.5]]),
        ("2 0", "(1 1) (0 0)", [[0.5, 0.5], [0.5, 0.5]]),
        (".3 .7", "(1 1) (1 1)", [[0.5, 0.5], [0.5, 0.5]]),
        (".3 .7", "(1.5 4.5) (2 8)", [[0.25, 0.75], [0.2, 0.8]]),
        (".3 .7", "(99.5 0.5) (20 80)", [[0.995, 0.005], [0.2, 0.8]]),
    ],
)
def test_hugin_counts_and_percentages(dose, cured, expected, read_text):
    np.testing.assert_allclose(read_text(trial(dose, cured), "net").tables["Cured"], expected)


@pytest.mark.parametrize("dose", [".3 .7", "30 70"])
@pytest.mark.parametrize("row", ["0.2 8.0", "0.2 0.08", "2 8", "20 80", "0 0", "1 1"])
def test_a_mistyped_hugin_row_is_refused_on_its_own_line(dose, row, read_text):
    with pytest.raises(pgm.FormatError, match=r"line 5: .*sum to 1.*Dose = high"):
        read_text(trial(dose, f"(0.9 0.1) % low\n({row})"), "net")


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("typed", ["7.5", "0.075"])
def test_a_misplaced_point_is_refused_in_every_format(suffix, typed, read_text):
    with pytest.raises(pgm.FormatError, match="sum to 1"):
        read_text(TEXTS[suffix].replace("0.75", typed).replace(" .75", f" {typed}"), suffix)


def with_lawn(suffix, node):
    before, end, after = TEXTS[suffix].rpartition({"xdsl": "</nodes>", "dne": "};"}[suffix])
    return before + node + end + after


@pytest.mark.parametrize(
    ("fields", "states"),
    [
        ("states = (a, b, c); functable = ((c, a), (b, b), (a, c));", ("a", "b", "c")),
        ('statetitles = ("x \\"1\\"", , "y, \\\n z"); functable = (#2, #0, #1, #1, #0, #2);', ('x "1"', "1", "y, z")),
        ("numstates = 3; functable = (#2, #0, #1, #1, #0, #2);", ("0", "1", "2")),
        ("levels = (2, 0, 1); functable = (1, 2, 0.0, 0, 2, 1);", ("2", "0", "1")),
        (
            "discrete = FALSE; levels = (0, 0, 5, INFINITY); functable = (5, 0, 0.1, 4.9, 0, 1e9);",
            ("0 to 0", "0 to 5", "5 to INFINITY"),
        ),
    ],
)
def test_netica_deterministic_nodes(fields, states, read_text):
    net = read_text(with_lawn("dne", f"node Lawn {{ chance = DETERMIN; parents = (Sun, Rain); {fields} }};"), "dne")
    assert net["Lawn"].states == states
    np.testing.assert_array_equal(net.tables["Lawn"], np.eye(3)[[[2, 0], [1, 1], [0, 2]]])


LAWN = '<state id="a"/><state id="b"/><state id="c"/><parents>Sun Rain</parents>'


def test_genie_deterministic_nodes(read_text):
    node = f'<deterministic id="Lawn">{LAWN}<resultingstates>c a b b a c</resultingstates></deterministic>'
    net = read_text(with_lawn("xdsl", node), "xdsl")
    np.testing.assert_array_equal(net.tables["Lawn"], np.eye(3)[[[2, 0], [1, 1], [0, 2]]])


def test_genie_noisy_max_is_the_strongest_of_independent_causes(read_text):
    sun = {1: [0.5, 0.3, 0.2], 2: [0.1, 0.3, 0.6], 0: [0, 0, 1]}
    rain, leak = {1: [0.2, 0.7, 0.1], 0: [0, 0, 1]}, [0.01, 0.04, 0.95]
    parameters = " ".join(str(value) for row in (*sun.values(), *rain.values(), leak) for value in row)
    node = f'<noisymax id="Lawn">{LAWN}<strengths>1 2 0 1 0</strengths><parameters>{parameters}</parameters></noisymax>'
    expected = np.zeros((3, 2, 3))
    for s, r, a, b, c in itertools.product(sun, rain, range(3), range(3), range(3)):
        expected[s, r, min(a, b, c)] += sun[s][a] * rain[r][b] * leak[c]
    np.testing.assert_allclose(read_text(with_lawn("xdsl", node), "xdsl").tables["Lawn"], expected)
    for old, new, cause in [
        ("1 2 0 1", "1 1 0 1", "each state"),
        ("0.95", "9.5", "sum to 1"),
        ("0 0 1", "1 0 0", "weakest"),
    ]:
        with pytest.raises(pgm.FormatError, match=cause):
            read_text(with_lawn("xdsl", node.replace(old, new)), "xdsl")


def test_latin_1_is_harmless_in_a_comment_and_refused_in_a_name(read_text, garden, assert_same_network):
    assert_same_network(read_text(("% été\n" + NET).encode("latin-1"), "net"), garden)
    with pytest.raises(pgm.FormatError, match=r"line 2: .*not UTF-8"):
        read_text(NET.replace("Low", "Très").encode("latin-1"), "net")


def test_xmlbif_under_the_suffix_of_bif(read_text, garden, assert_same_network):
    assert_same_network(read_text(XML, "bif"), garden)


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ('states = ("" ""); subtype = boolean;', ("false", "true")),
        ('states = ("" ""); subtype = number; state_values = (1 2.5);', ("1", "2.5")),
        ("subtype = interval; state_values = (0 10 infinity);", ("0 - 10", "10 - infinity")),
    ],
)
def test_hugin_nodes_without_labels(attributes, states, read_text):
    assert read_text(NET.replace("states = (wet dry);", attributes), "net")["Wet"].states == states


def test_uai_markov_with_a_constant_a_single_state_and_a_free_variable(read_text):
    graph = read_text("# a comment\nMARKOV 4  2 3 1 5  3  2 1 0  0  1 2  6 1 2 3 4 5 6  1 10  1 0.5", "uai")
    posterior = pgm.infer(graph, method="enumerate")
    assert posterior.log_z == pytest.approx(math.log(21 * 10 * 0.5 * 5))
    np.testing.assert_allclose(posterior.marginal("0"), [9 / 21, 12 / 21])


def test_a_bayes_file_of_weights_is_refused_with_advice_that_works(read_text):
    weights = UAI.replace(".25 .75", ".25 0")
    with pytest.raises(pgm.FormatError, match=r"line 9: .*change BAYES to MARKOV"):
        read_text(weights, "uai")
    graph = read_text(weights.replace("BAYES", "MARKOV"), "uai")
    assert pgm.infer(graph, method="enumerate").log_z == pytest.approx(math.log(0.25))


@pytest.mark.parametrize(
    ("suffix", "old", "new", "line", "cause"),
    [
        ("bif", ROWS[3], "", 7, r"5 of 6 rows, and lacks \(Medium, no\)"),
        ("bif", ROWS[3], ROWS[0], 11, "twice"),
        ("bif", "(Low, no)", "(Lo, no)", 13, "'Sun' has no state 'Lo'"),
        ("bif", "0.2, 0.8", "0,2, 0,8", 11, "expected 2 numbers"),
        ("bif", "0.2, 0.8", "0.2, O.8", 11, "expected a number, got 'O.8'"),
        ("bif", "0.2, 0.8", "0.2, 0.7", 7, "sum to 1, got 0.9 .*Sun = Medium, Rain = no"),
        ("bif", "0.2, 0.8", "1.2, -0.2", 7, "at least 0"),
        ("bif", "0.2, 0.8", "nan, 1", 7, "finite"),
        ("bif", "[ 3 ]", "[ 4 ]", 2, "declares 4 states and lists 3"),
        ("bif", "wet, dry", "wet, wet", 4, "a state twice"),
        ("bif", "variable Wet", "variable Rain", 4, "declared twice"),
        ("bif", "| Sun", "| Moon", 7, "'Moon' is not declared"),
        ("bif", "probability ( Rain ) { table 0.25, 0.75; }", "", 3, "'Rain' has no table"),
        ("bif", "( Rain ) { table", "( Rain | Wet ) { default", 7, "cycle"),
        ("bif", "0.65;\n}", "0.6", 7, "expected a whole"),
        ("bif", "variable Wet", "/* variable Wet", 4, "never closed"),
        ("net", "(5 3 2)", "(0 0 0)", 5, "sum to 1"),
        ("net", "(5 3 2)", "(-5 -3 -2)", 5, "at least 0"),
        ("net", "data = (5 3 2);", "model_data = (Binomial (2, 0.5));", 5, "no data"),
        ("net", "((6 4) (1 9)) ((7 3) (2 8)) ((1 0) (35 65))", "(6 1 7) (2 1 3) (4 9 3) (8 0 6)", 7, "rows of 2"),
        ("net", '("yes" "no");', '("yes" "no") position = (1 2);', 3, "name = value"),
        ("net", "discrete node", "continuous node", 3, "continuous"),
        ("net", "(Wet | Sun Rain)", "(Wet Sun | Rain)", 7, "child"),
        ("xml", "0.25 0.75", "0.25 0.25 0.5", 7, "expected 2 numbers"),
        ("xml", '"nature"', '"decision"', 5, "no decision variables"),
        ("xml", "</NETWORK>", "", 10, "malformed XML: mismatched tag"),
        ("xml", "DEFINITION", "PROBABILITY", 6, "before 0.3"),
        ("xml", 'version="1.0"', 'version="1.0" encoding="none"', 1, "encoding"),
        ("xml", "BIF", "smile", 2, "name the file .xdsl"),
        ("xdsl", '<cpt id="Rain">', '<decision id="Rain">', 4, "'Rain' is a decision node"),
        ("xdsl", '<cpt id="Rain">', '<utility id="Rain">', 4, "'Rain' is a utility node"),
        ("xdsl", '<cpt id="Rain">', '<equation id="Rain">', 4, "'Rain' is a continuous"),
        ("xdsl", "</nodes>", '</nodes><dynamic numslices="3"/>', 7, "dynamic network"),
        ("xdsl", "Sun Rain", "Sun Moon", 5, "'Moon' is not declared"),
        ("xdsl", "GeNIe 4.1", "aGrUM 9.0.0", 5, "save the network from pyAgrum as BIF"),
        ("dne", "NATURE", "DECISION", 5, "'Sun' is a decision node"),
        ("dne", "NATURE", "UTILITY", 5, "'Sun' is a utility node"),
        ("dne", "discrete = TRUE", "discrete = FALSE", 5, "'Sun' is a continuous node"),
        ("dne", "inputs = (, r)", "delays = ((0), (1))", 7, "time delay"),
        ("dne", "probs = (0.25, 0.75)", 'equation = "Rain () = 1"', 6, "no table; equations"),
        ("dne", "probs = (0.25, 0.75)", "functable = (maybe)", 6, "no state 'maybe'"),
        ("dne", "(.2, .8)", "(.2, 8)", 10, "sum to 1"),
        ("dne", "(.2, .8)", "(@undef, @undef)", 10, "@undef in place of a value"),
        ("dne", "(yes, no);", "(yes, no)", 6, "name = value"),
        ("dne", "node Rain", "node Rain (Weather)", 6, "inheritance"),
        ("dne", "    };\n};", "    };", 14, "ends early"),
        ("dne", "    };\n};", "    };\n};\nbnet other { };", 15, "after one bnet"),
        ("uai", "BAYES", "BAYS", 1, "MARKOV or BAYES"),
        ("uai", "1 1\n", "1 3\n", 6, "from 0 to 2, got 3"),
        ("uai", "3 0 1 2", "3 0 0 2", 7, "distinct"),
        ("uai", "1 1\n", "1 2\n", 10, "a variable of its own"),
        ("uai", "2 .25", "3 .25", 9, "expected 2 entries"),
        ("uai", ".75", "x", 9, "expected a number"),
        ("uai", " .65\n", "", 10, "ends early"),
        ("uai", ".65\n", ".65\n1", 11, "more numbers"),
        ("uai", "1 0\n1 1\n3 0 1 2", "1 0 # a\n1 1 # b\n3 0 1 2 # c", 5, "aGrUM"),
        ("uai", "BAYES\n3\n3 2 2\n3", "MARKOV\n3 # nbr Nodes\n3 2 2\n3 # nbr Factors", 4, "aGrUM"),
    ],
)
def test_a_fault_is_refused_with_its_cause_and_line(suffix, old, new, line, cause, read_text):
    assert old in TEXTS[suffix]
    with pytest.raises(pgm.FormatError, match=rf"model\.{suffix}, line {line}: .*{cause}") as caught:
        read_text(TEXTS[suffix].replace(old, new), suffix)
    assert caught.value.line == line


@pytest.mark.parametrize("suffix", TEXTS)
def test_an_empty_file_and_a_cut_gzip_are_refused(suffix, read_text):
    with pytest.raises(pgm.FormatError, match="line 1"):
        read_text("", suffix)
    with pytest.raises(pgm.FormatError, match="cut short"):
        read_text(gzip.compress(TEXTS[suffix].encode())[:-12], f"{suffix}.gz")


def test_a_file_with_another_suffix_needs_its_format(tmp_path):
    (path := tmp_path / "garden.txt").write_text(NET)
    with pytest.raises(pgm.FormatError, match="the formats are bif"):
        pgm.read(path)
    assert pgm.read(path, format="net").nodes == ("Sun", "Rain", "Wet")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 0 2 2 1", {"Sun": "Low", "Wet": "dry"}),
        ("1\r\n2 0 2 2 1\r\n", {"Sun": "Low", "Wet": "dry"}),
        ("2\n0 2\n2 1\n", {"Sun": "Low", "Wet": "dry"}),
        ("1 1 0", {"Rain": "yes"}),
        ("0", {}),
        ("1\n0", {}),
        ("2\n1 1 0\n0", "2 sets of evidence"),
        ("2 0 2 2", "pairs"),
        ("1 3 0", "from 0 to 2, got 3"),
        ("1 1 2", "from 0 to 1, got 2"),
        ("2 1 0 1 1", "two different states"),
        ("", "ends early"),
    ],
)
def test_evidence_files(text, expected, garden, tmp_path):
    (path := tmp_path / "case.evid").write_bytes(text.encode())
    if isinstance(expected, dict):
        assert pgm.read_evidence(path, garden) == expected
    else:
        with pytest.raises(pgm.FormatError, match=f"line 1: .*{expected}"):
            pgm.read_evidence(path, garden)


SCRAPS = [*'{}()[];,|"%#=<>&\\\n\0 -', "/*", "//", "1e999", "1e308 1e308", "-1", "0", "9" * 30, "9" * 5000, "nan", "é"]
SCRAPS += ["table", "default", "property pgm_names = [1,2];", 'pgm_names = "[{},{}]";', "Sun", "<GIVEN>Wet</GIVEN>"]


def damaged(text, rng):
    for _ in range(rng.randint(1, 3)):
        start, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        patch = rng.choice(["", rng.choice(SCRAPS), f" {rng.choice(SCRAPS)} ", text[other : other + rng.randrange(60)]])
        text = text[:start] + patch + text[start + rng.choice([0, 0, 1, 1, 2, 5, 40]) :]
    return text.encode(rng.choice(["utf-8", "latin-1"]))


@pytest.mark.parametrize(("suffix", "text"), [*TEXTS.items(), ("uai", UAI.replace("BAYES", "MARKOV"))], ids=range(7))
def test_a_damaged_file_gives_a_model_or_a_format_error_with_a_line(suffix, text, read_text):
    rng, outcomes = random.Random(0), set()
    for _ in range(1500):
        data = damaged(text, rng)
        try:
            assert read_text(data, suffix).snapshot().variable_count
            outcomes.add("read")
        except pgm.FormatError as error:
            assert 1 <= error.line <= data.count(b"\n") + 1
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_damaged_evidence_is_valid_or_refused(garden, tmp_path):
    rng, path = random.Random(0), tmp_path / "case.evid"
    for _ in range(500):
        path.write_bytes(damaged("1\n2 0 2 2 1\n", rng))
        try:
            assert all(state in garden[name].states for name, state in pgm.read_evidence(path, garden).items())
        except pgm.FormatError as error:
            assert error.line


def test_tables_with_the_same_text_still_follow_their_own_parents(read_text):
    twins = """variable Dew { type discrete [ 2 ] { no, yes }; } variable Moss { type discrete [ 2 ] { wet, dry }; }
    probability ( Dew ) { table 0.25, 0.75; } probability ( Moss | Sun, Dew ) {"""
    net = read_text(bif() + twins + bif().rpartition("{")[2], "bif")
    np.testing.assert_array_equal(net.tables["Moss"], net.tables["Wet"][:, ::-1])


def test_a_number_in_the_wrong_bif_row_is_refused_though_the_total_is_right(read_text):
    with pytest.raises(pgm.FormatError, match=r"line 8: expected 2 numbers"):
        read_text(bif(["(High, yes) 0.6;", "(High, no) 0.4, 0.1, 0.9;", *ROWS[2:]]), "bif")
