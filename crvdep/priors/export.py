"""The series of a family as a function in Stan, R or Python."""

import builtins
import keyword
import re
import textwrap
from collections.abc import Iterable
from string import Template
from typing import NamedTuple

from ..core.arguments import one_of
from .series import WIDTH, IndexSeries

_STAN = """\
real $name(real index) {
  real low = $low;
  real high = $high;
  real first = $first;
  real last = $last;
  array[$edge_count] real edges = {
$edges
  };
  array[$pieces, $length] real terms = {{
$terms
  }};
  if (index <= low) return first;
  if (index >= high) return last;
  real u = log(index - low) - log(high - index)$talk;
  real inner = u < $cut_low ? $cut_low : u > $cut_high ? $cut_high : u;
  real s = asinh(inner / $width);
  int k = 1;
  while (k < $pieces && s > edges[k + 1]) k += 1;
  real y = (2 * s - edges[k] - edges[k + 1]) / (edges[k + 1] - edges[k]);
  real b = 0;
  real after = 0;
  for (j in 2:$length) {
    real b_new = terms[k, $length + 2 - j] + 2 * y * b - after;
    after = b;
    b = b_new;
  }
  real x = terms[k, 1] + y * b - after;
  x += (u - inner) * (u < inner ? $tail_low : $tail_high);
  return x < 0 ? first + (last - first) * inv_logit(x) : last - (last - first) * inv_logit(-x);
}
"""

_R = """\
$name <- function(index) {
  low <- $low
  high <- $high
  first <- $first
  last <- $last
  edges <- c(
$edges
  )
  terms <- rbind(c(
$terms
  ))
  given <- index
  index <- ifelse(given <= low | given >= high, (low + high) / 2, given)
  u <- log(index - low) - log(high - index)$talk
  inner <- pmin(pmax(u, $cut_low), $cut_high)
  s <- asinh(inner / $width)
  k <- findInterval(s, edges, all.inside = TRUE)
  y <- (2 * s - edges[k] - edges[k + 1]) / (edges[k + 1] - edges[k])
  b <- after <- 0
  for (j in $length:2) {
    b_new <- terms[k, j] + 2 * y * b - after
    after <- b
    b <- b_new
  }
  x <- terms[k, 1] + y * b - after
  x <- x + (u - inner) * ifelse(u < inner, $tail_low, $tail_high)
  move <- (last - first) / (1 + exp(abs(x)))
  inside <- ifelse(x < 0, first + move, last - move)
  ifelse(given <= low, first, ifelse(given >= high, last, inside))
}
"""

_PYTHON = '''\
def $name(index, *, xp=None):
    """`xp` is numpy, by default; with pytensor.tensor or jax.numpy there is a gradient."""
    import numpy

    xp = numpy if xp is None else xp
    low, high = $low, $high
    first, last = $first, $last
    edges = numpy.array([
$edges
    ])
    terms = numpy.array([[
$terms
    ]])
    given = index if hasattr(index, "ndim") else numpy.asarray(index, dtype=float)
    index = xp.where((given <= low) | (given >= high), (low + high) / 2, given)
    u = xp.log(index - low) - xp.log(high - index)$talk
    inner = xp.clip(u, $cut_low, $cut_high)
    s = xp.arcsinh(inner / $width)
    walls = numpy.r_[-1e9, edges[1:-1], 1e9]
    mask = (s[..., None] > walls[:-1]) & (s[..., None] <= walls[1:])
    left, right = (xp.sum(mask * ends, axis=-1) for ends in (edges[:-1], edges[1:]))
    row = xp.sum(mask[..., None] * terms, axis=-2)
    y = (2 * s - left - right) / (right - left)
    angle = xp.where(abs(y) < 1, xp.arccos(xp.where(abs(y) < 1, y, 0.0)), numpy.pi * (y < 0))
    x = xp.sum(row * xp.cos(angle[..., None] * numpy.arange($length.0)), axis=-1)
    x = x + (u - inner) * xp.where(u < inner, $tail_low, $tail_high)
    odds = xp.exp(xp.where(x < 0, x, -x))
    move = (last - first) * odds / (1 + odds)
    inside = xp.where(x < 0, first + move, last - move)
    return xp.where(given <= low, first, xp.where(given >= high, last, inside))[()]
'''

# Stan's own words, and those of the C++ that it becomes.
_STAN_WORDS = """
array auto break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex complex_matrix
complex_row_vector complex_vector continue corr_matrix cov_matrix data else export extern false fatal_error
for functions generated if in int jacobian lower matrix model multiplier offset ordered parameters
positive_ordered print profile quantities real reject repeat return row_stochastic_matrix row_vector simplex
static struct sum_to_zero_matrix sum_to_zero_vector target then transformed true truncate tuple typedef
unit_vector until upper var vector void while
"""
_R_WORDS = """
break else FALSE for function if in Inf NA NA_character_ NA_complex_ NA_integer_ NA_real_ NaN next NULL repeat
TRUE while
"""


class _Language(NamedTuple):
    text: str
    comment: str
    indent: int
    log: str
    between_rows: str
    reserved: Iterable[str]
    #: The names that a function may not share with its own text: any in Stan, and in R those that it calls.
    used: str


LANGUAGES = {
    "stan": _Language(_STAN, "//", 2, "log", "}, {", _STAN_WORDS.split(), r"(?<![$\w])\w+"),
    "r": _Language(_R, "#", 2, "log", "), c(", _R_WORDS.split(), r"\w+(?=\()"),
    "python": _Language(_PYTHON, "#", 4, "xp.log", "], [", [*keyword.kwlist, *dir(builtins)], "numpy"),
}


def require_name(name: str, language: str) -> None:
    rules = LANGUAGES[one_of("language", language, tuple(LANGUAGES))]
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, got {name!r}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"name must be a letter, then letters, digits or underscores, got {name!r}")
    # In Stan these endings make a function a density, a generator or the like.
    special = language == "stan" and re.search(r"_(_|lu?p[dm]f|lc?cdf|cdf|log|lp|rng|jacobian)$", name)
    if special or name in rules.reserved or name in re.findall(rules.used, rules.text):
        raise ValueError(f"name {name!r} already has a meaning in {language}; choose another")


def _header(series: IndexSeries, family: str, error: float) -> list[str]:
    logits, (low, high) = series.logits, series.logits.reach
    definition = '"talk", WID = 1 - q' if logits.talk else '"published", I = 1 - q^2'
    # A user's text must not leave its comment. Stan takes ASCII only, and Python obeys "coding:" in line 2.
    family = re.sub(r"[^ -~]", "?", textwrap.shorten(family, 300))
    family = re.sub(r"(?<=coding)(?=[:=])|(?<=#)(?=include)", " ", family)
    return [
        "The parameter that gives an index of dependence. Written by crvdep.",
        f"Family: {family}",
        f"Definition: {definition}",
        f"Range: the index goes from {low:.10g} to {high:.10g}",
        f"  as the parameter goes from {logits.first:.10g} to {logits.last:.10g}.",
        "  Beyond that the function is constant, so keep the prior of the index inside.",
        f"Error: about {error:.1e} in the index, at most.",
    ]


def write(series: IndexSeries, language: str, name: str, family: str, error: float) -> str:
    """`IndexSeries.parameter` in another language, under a header that says what it is."""
    require_name(name, language)
    rules, logits = LANGUAGES[language], series.logits
    margin = " " * rules.indent

    def listed(numbers: list[float]) -> str:
        lines = textwrap.wrap(", ".join(map(repr, numbers)), 80, break_on_hyphens=False)
        return textwrap.indent("\n".join(lines), 2 * margin)

    names = ("low", "high", "first", "last", "cut_low", "cut_high", "tail_low", "tail_high", "width")
    numbers = (*logits.reach, logits.first, logits.last, *series.cuts, *series.tails, WIDTH)
    talk = f" + {rules.log}(((1 - index) + (1 - low)) / ((1 - index) + (1 - high)))"
    body = Template(rules.text).substitute(
        dict(zip(names, map(repr, numbers), strict=True)),
        name=name,
        talk=talk if logits.talk else "",
        edges=listed(series.edges.tolist()),
        terms=f"\n{margin}{rules.between_rows}\n".join(map(listed, series.terms.tolist())),
        edge_count=len(series.edges),
        pieces=len(series.terms),
        length=series.terms.shape[1],
    )
    return "".join(f"{rules.comment} {line}\n" for line in _header(series, family, error)) + body
