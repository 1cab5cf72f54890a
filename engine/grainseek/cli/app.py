"""The table of commands."""

import typer

from grainseek.cli.bench import bench
from grainseek.cli.check import check
from grainseek.cli.classify import classify
from grainseek.cli.compact import compact
from grainseek.cli.duplicates import duplicates
from grainseek.cli.eval import evaluate
from grainseek.cli.heatmap import heatmap
from grainseek.cli.index import index
from grainseek.cli.info import info
from grainseek.cli.learn import learn
from grainseek.cli.merge import merge
from grainseek.cli.methods import methods
from grainseek.cli.outliers import outliers
from grainseek.cli.publish import publish
from grainseek.cli.remove import remove
from grainseek.cli.search import search
from grainseek.cli.serve import serve

app = typer.Typer(
    help="Find the images, or places in images, whose surface looks like a sample.\n\n"
    "\b\ngrainseek search ~/textures sample.jpg",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(index)
app.command()(search)
app.command()(learn)
app.command()(classify)
app.command("eval")(evaluate)
app.command()(duplicates)
app.command()(outliers)
app.command()(heatmap)
app.command()(serve)
app.command()(info)
app.command()(methods)
app.command()(remove)
app.command()(compact)
app.command()(bench)
app.command()(check)
app.command()(publish)
app.command()(merge)
