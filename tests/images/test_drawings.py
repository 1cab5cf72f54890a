import pytest
from matplotlib.figure import Figure
from PIL import Image

from grainseek.images.drawings import PLOT_METADATA, is_drawing, save
from samples import SAMPLE


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "plot.png"])
def test_a_drawing_is_known_by_its_mark(tmp_path, name):
    path = tmp_path / name
    if name == "plot.png":
        Figure().savefig(path, metadata=dict(PLOT_METADATA))
    else:
        save(Image.open(SAMPLE), str(path))
    assert is_drawing(str(path)) and is_drawing(path.read_bytes())
    Image.open(SAMPLE).save(path)
    assert not is_drawing(str(path)) and not is_drawing(path.read_bytes())
