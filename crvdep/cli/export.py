"""`crvdep export`."""

import click

from ..families import FAMILIES
from ..measures.index import DEFINITIONS
from ..priors.curve import index_curve
from ..priors.export import LANGUAGES, require_name
from .options import d_option, keywords, number_of_groups, short_messages, sigma_option


@click.command()
@click.argument("family", type=click.Choice(list(FAMILIES), case_sensitive=False))
@click.option("--definition", type=click.Choice(DEFINITIONS), required=True, help="Which index it takes.")
@click.option(
    "--to", type=click.Choice(list(LANGUAGES), case_sensitive=False), required=True, help="The language."
)
@d_option
@sigma_option
@click.option("--name", metavar="NAME", help="What to call it. [default: such as phi_from_index]")
def export(
    family: str, definition: str, to: str, d: float | None, sigma: float | None, name: str | None
) -> None:
    """Print a function from the index to a family's parameter, for your own sampler.

    \b
    Examples:
      crvdep export compound --definition published --d 3 --to stan > curve.stan
      crvdep export additive --definition talk --to r --name shared_part
    """
    if name is None:
        name = f"{FAMILIES[family].parameter}_from_index"
    with short_messages():
        require_name(name, to)
        fixed = keywords([family], sigma, d=number_of_groups(d))
        curve = index_curve(FAMILIES[family].make, definition=definition, **fixed)
        click.echo(curve.source(to, name=name), nl=False)
