"""The formulas that a table may hold: those that TeX and MathJax both set, and that can do nothing else.

The test is a bottom-up parse. Each token becomes one letter, its part of speech. Groups that are formulas
shrink to one letter, from the innermost outwards. What is left must be a row of atoms with their scripts.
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
_WITH_ONE_ARGUMENT = "sqrt hat widehat bar overline tilde mathrm mathbf mathit mathcal mathbb boldsymbol"
_WITH_TWO_ARGUMENTS = "frac tfrac binom"
_FENCE = r"\s*(?:[()\[\]|.]|\\[{}|])"
# The parts of speech. A group in braces is a g. Only an x or a g can be a script, or an argument.
_TOKENS = {
    "x": rf"[A-Za-z0-9*+-]|{_commands(_LETTERS)}",  # a single symbol
    "o": rf"[/=<>()\[\],.;:!|]|\\[,;! {{}}|%]|{_commands(f'{_SIGNS} {_NAMED}')}"  # any other atom
    r"|\\(?:text|operatorname)\{[A-Za-z0-9 ,.()-]*\}",
    "f": _commands(_WITH_ONE_ARGUMENT),
    "F": _commands(_WITH_TWO_ARGUMENTS),
    "L": rf"\\left{_FENCE}",
    "R": rf"\\right{_FENCE}",
    "P": "'+",  # primes
    "syntax": r"[{}^_ ]",  # stands for itself
    "unknown": ".",  # which no formula has
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _TOKENS.items()), re.DOTALL)

_ATOM = "(?:[xog]|f[xg]|Fgg)"
_ABOVE = r"(?:P|\^[xg])"
_BELOW = "(?:_[xg])"
_FORMULA = f"(?:{_ATOM}(?:{_ABOVE}{_BELOW}?|{_BELOW}{_ABOVE}?)?)*"
_GROUP = re.compile(rf"\{{{_FORMULA}\}}|L{_FORMULA}R")


def in_ascii(formula: str) -> str:
    return "".join(f"{COMMANDS[c]} " if c in COMMANDS else c for c in formula)


def _part_of_speech(token: re.Match[str]) -> str:
    return token[0].strip() if token.lastgroup == "syntax" else str(token.lastgroup)  # a space is nothing


def _shrunk(group: re.Match[str]) -> str:
    return "g" if group[0].startswith("{") else "o"  # \left … \right is an atom, but cannot be an argument


def is_formula(source: str) -> bool:
    """Whether this has only known commands, each with its arguments, and braces and scripts in order."""
    shape = _TOKEN.sub(_part_of_speech, in_ascii(source))
    while _GROUP.search(shape):
        shape = _GROUP.sub(_shrunk, shape)
    return re.fullmatch(_FORMULA, shape) is not None
