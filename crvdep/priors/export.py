"""The series of a family as a function in Stan, R or Python."""

import builtins
import keyword
import re
import textwrap
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from string import Template
from typing import Any, NamedTuple

import numpy as np

from ..core.arguments import instance, one_of
from ..core.arrays import Array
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

# A mask picks the piece, and Tⱼ(y) is cos(j·arccos y): PyTensor fails to compile some indexing, and takes
# minutes to differentiate a deep recurrence. A branch not taken must be finite, or the gradient is NaN.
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

# The names that a function may not take. A * stands for any text.
_STAN_KEYWORDS = """
array auto break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex complex_matrix
complex_row_vector complex_vector continue corr_matrix cov_matrix data else export extern false fatal_error
for functions generated if in int jacobian lower matrix model multiplier offset ordered parameters
positive_ordered print profile quantities real reject repeat return row_stochastic_matrix row_vector simplex
static struct sum_to_zero_matrix sum_to_zero_vector target then transformed true truncate tuple typedef
unit_vector until upper var vector void while
"""
# These endings make a function a density, a generator or the like.
_STAN_ENDINGS = "*__ *_cdf *_jacobian *_lccdf *_lcdf *_log *_lp *_lpdf *_lpmf *_lupdf *_lupmf *_rng"
# The functions that Stan and R both have.
_MATHEMATICS = """
abs acos acosh asin asinh atan atan2 atanh beta chol2inv choose col cos cosh crossprod determinant digamma exp
expm1 fft floor head lbeta lchoose lgamma log log10 log1p log2 max mean min norm pi prod proj qr quantile rank
round row sd sin sinh sqrt step sum svd tail tan tanh tcrossprod trace trigamma trunc
"""
# The rest of Stan's library. `stanc --dump-stan-math-signatures` lists all but the solvers and reduce_sum.
_STAN_FUNCTIONS = """
*_array *_matrix *_vector *_constrain *_unconstrain *_factorial *_infinity *_kind *_multiply *_qf *_unnorm
add add_diag algebra_solver* append_col append_row arg binary_log_loss block cbrt ceil cholesky_* cols
columns_dot_* complex_schur_* conj csr_* cumulative_sum dae dae_tol diagonal dims distance divide dot_product
dot_self e eigendecompose* eigenvalues* eigenvectors* elt_divide erf erfc exp2 fdim fft2 fma fmax fmin fmod
gamma_p gamma_q generalized_inverse generate_laplace_options get_imag get_real gp_*_cov hmm_* hypergeometric_*
hypot inc_beta int_step integrate_1d* integrate_ode* inv inv_Phi inv_cloglog inv_erfc inv_fft* inv_inc_beta
inv_logit inv_sqrt inv_square inverse inverse_spd is_inf is_nan lambert_w* laplace_* ldexp lmgamma lmultiply
log1m* log1p_exp log_*_exp log_determinant* log_inv_logit* log_mix log_softmax logical_* logit
machine_precision map_rect matrix_exp matrix_power mdivide_* minus modulus multiply multiply_lower_* norm1
norm2 not_a_number num_elements ode_* owens_t Phi Phi_approx plus polar pow qr_* quad_form* reduce_sum*
reverse rows rows_dot_* segment singular_values size softmax solve_newton* solve_powell* sort_* sqrt2 square
squared_distance sub_col sub_row subtract svd_* symmetrize_* tgamma to_array_* to_complex to_int trace_*
transpose uniform_simplex variance
"""
_R_KEYWORDS = """
break else F FALSE for function if in Inf NA NA_character_ NA_complex_ NA_integer_ NA_real_ NaN next NULL
repeat T TRUE while
"""
# R lets a function mask any other. These are the ones that a sampler's own formulas are likely to call.
_R_FUNCTIONS = "ceiling gamma plogis pnorm qlogis qnorm sign t var"


class _Language(NamedTuple):
    template: str
    comment: str
    log: str
    between_rows: str
    reserved: list[str]


# In Stan a function may not share the name of its own variable. In R it would mask one that it calls.
_STAN_NAMES = (_STAN_KEYWORDS + _STAN_ENDINGS + _MATHEMATICS + _STAN_FUNCTIONS).split()
_R_NAMES = (_R_KEYWORDS + _MATHEMATICS + _R_FUNCTIONS).split()
LANGUAGES = {
    "stan": _Language(_STAN, "//", "log", "\n  }, {\n", _STAN_NAMES + re.findall(r"(?<![$\w])\w+", _STAN)),
    "r": _Language(_R, "#", "log", "\n  ), c(\n", _R_NAMES + re.findall(r"\w+(?=\()", _R)),
    "python": _Language(_PYTHON, "#", "xp.log", "\n    ], [\n", [*keyword.kwlist, *dir(builtins), "numpy"]),
}


def require_name(name: str, language: str) -> None:
    rules = LANGUAGES[one_of("language", language, tuple(LANGUAGES))]
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", instance("name", name, str, '"phi_from_index"')):
        raise ValueError(f"name must be a letter, then letters, digits or underscores, got {name!r}")
    if any(fnmatchcase(name, pattern) for pattern in rules.reserved):
        raise ValueError(f"name {name!r} already has a meaning in {language}; choose another")


def _harmless_in_comment(text: str) -> str:
    """A user's text must not leave its comment."""
    text = textwrap.shorten(text, 300)  # on one line
    text = re.sub(r"[^ -~]", "?", text)  # Stan takes ASCII only
    text = re.sub(r"(?<=coding)(?=[:=])", " ", text)  # Python obeys "coding:" in line 2
    return text.replace("#include", "# include")


def _listed(numbers: Array) -> str:
    text = ", ".join(map(str, numbers))
    return textwrap.indent(textwrap.fill(text, 80, break_on_hyphens=False), " " * 8)


def write(series: IndexSeries, language: str, name: str, family: str) -> str:
    """The way from an index to its parameter in another language, under a header that says what it is."""
    require_name(name, language)
    rules = LANGUAGES[language]
    logits = series.logits
    low, high = logits.reach
    definition = '"talk", WID = 1 - q' if logits.talk else '"published", I = 1 - q^2'
    header = f"""\
The parameter that gives an index of dependence. Written by crvdep.
Family: {_harmless_in_comment(family)}
Definition: {definition}
Range: the index goes from {low:.10g} to {high:.10g}
  as the parameter goes from {logits.first:.10g} to {logits.last:.10g}.
  Beyond that the function is constant, so keep the prior of the index inside.
Error: about {series.error:.1e} in the index, at most.
"""
    talk_term = f" + {rules.log}(((1 - index) + (1 - low)) / ((1 - index) + (1 - high)))"
    length = max(map(len, series.pieces))
    rows = [_listed(np.pad(piece.coef, (0, length - len(piece)))) for piece in series.pieces]
    return textwrap.indent(header, f"{rules.comment} ") + Template(rules.template).substitute(
        name=name,
        low=low,
        high=high,
        first=logits.first,
        last=logits.last,
        cut_low=series.cuts[0],
        cut_high=series.cuts[1],
        tail_low=series.tails[0],
        tail_high=series.tails[1],
        width=WIDTH,
        talk=talk_term if logits.talk else "",
        edges=_listed(series.edges),
        terms=rules.between_rows.join(rows),
        pieces=len(rows),
        edge_count=len(rows) + 1,
        length=length,
    )


@lru_cache(8)
def differentiable(series: IndexSeries) -> Callable[..., Any]:
    """The exported Python function, which takes tensors. Its text holds nothing of a user's but numbers."""
    scope: dict[str, Any] = {}
    exec(write(series, "python", "parameter", ""), scope)
    return scope["parameter"]
