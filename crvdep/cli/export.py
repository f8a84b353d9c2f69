"""`crvdep export`."""

import click

from ..families import FAMILIES
from ..priors.curve import index_curve
from ..priors.export import LANGUAGES
from .options import FAMILY_NAME, d_option, definition_option, keywords, sigma_option


@click.command()
@click.argument("family", type=FAMILY_NAME)
@definition_option(required=True, help="Which index it takes.")
@click.option("--to", type=click.Choice(LANGUAGES, case_sensitive=False), required=True, help="The language.")
@d_option
@sigma_option
@click.option("--name", metavar="NAME", help="What to call it. [default: such as phi_from_index]")
def export(
    family: str, definition: str, to: str, d: int | None, sigma: float | None, name: str | None
) -> None:
    """Print a function from the index to a family's parameter, for your own sampler.

    \b
    Examples:
      crvdep export compound --definition published --d 3 --to stan > curve.stan
      crvdep export additive --definition talk --to r --name shared_part
    """
    if name is None:
        name = f"{FAMILIES[family].parameter}_from_index"
    curve = index_curve(FAMILIES[family].make, definition=definition, **keywords([family], sigma, d=d or 2))
    click.echo(curve.source(to, name=name), nl=False)
