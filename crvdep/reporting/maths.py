"""The formulas that a table may hold: those that TeX and MathJax both set, and that can do nothing else.

A formula is a row of atoms with their scripts. The test shrinks each group that holds one to an atom, from
the innermost outwards, and what is left must be such a row.
"""

import re

# Each word is a character and then the name of its command.
_LETTERS = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa λlambda μmu "
    "νnu ξxi πpi ρrho ϱvarrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta "
    "ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega ∞infty ℓell ∂partial ∗ast ⋆star ⊤top ′prime"
)
_SIGNS = (
    "≤le ≥ge ≠ne ≈approx ∼sim ≡equiv ∝propto ±pm ×times ⋅cdot ∘circ →to ←leftarrow ↦mapsto ∈in ∉notin "
    "⊂subset ∪cup ∩cap ⊗otimes ⊥perp ∑sum ∏prod ∫int ∇nabla √surd ⟨langle ⟩rangle ✓checkmark"
)
#: The commands for characters that pdfLaTeX does not know, or that a text font may lack.
COMMANDS = {word[0]: f"\\{word[1:]}" for word in f"{_LETTERS} {_SIGNS}".split()} | {"−": "-"}


def _commands(names: str) -> str:
    """A pattern for any of the commands that are named here. Characters beyond ASCII are passed over."""
    return rf"\\(?:{'|'.join(re.findall('[A-Za-z]+', names))})(?![A-Za-z])"


_NAMED = "leq geq neq ll gg mid vert ldots cdots dots quad log ln exp sin cos min max sup inf lim det Pr"
_ACCENTS = _commands("sqrt hat widehat bar overline tilde mathrm mathbf mathit mathcal mathbb boldsymbol")
_FRACTIONS = _commands("frac tfrac binom")
_TEXT = r"\\(?:text|operatorname)\{[A-Za-z0-9 ,.()-]*\}"
_FENCE = r" *(?:[()\[\]|.]|\\[{}|])"
# A group in braces has shrunk to "{}". Only that, or a single symbol, can be a script or an argument.
_ARGUMENT = rf" *(?:[A-Za-z0-9*+-]|\{{\}}|{_commands(_LETTERS)})"
_SIGN = rf"[/=<>()\[\],.;:!|]|\\[,;! {{}}|%]|{_commands(f'{_SIGNS} {_NAMED}')}"
_ATOM = rf"(?:{_ARGUMENT}| *(?:{_SIGN}|{_ACCENTS}{_ARGUMENT}|{_FRACTIONS} *\{{\}} *\{{\}}))"
_ABOVE = rf"(?: *(?:'+|\^{_ARGUMENT}))"
_BELOW = f"(?: *_{_ARGUMENT})"
_ROW = f"(?:{_ATOM}(?:{_ABOVE}{_BELOW}?|{_BELOW}{_ABOVE}?)?)* *"


def in_ascii(formula: str) -> str:
    return "".join(f"{COMMANDS[c]} " if c in COMMANDS else c for c in formula)


def is_formula(source: str) -> bool:
    """Whether this has only known commands, each with its arguments, and braces and scripts in order."""
    shape = in_ascii(source)
    while True:
        before = shape
        shape = re.sub(rf"{_TEXT}|\\left{_FENCE}{_ROW}\\right{_FENCE}", "/", shape)  # any sign would do
        shape = re.sub(rf"(?<!\\)\{{{_ROW}\}}", "{}", shape)
        if shape == before:
            return re.fullmatch(_ROW, shape) is not None
